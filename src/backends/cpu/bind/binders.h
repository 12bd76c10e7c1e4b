#pragma once

#include "backends/cpu/bind/binding.h"
#include "backends/cpu/schedule/parallel_for.h"
#include "core/backend/binders.h"

namespace skerry::cpu {

/// A file of this folder gives its kernels by one function, `Binders NAME() {`, which the build
/// finds.
using Binders = std::vector<BinderFor<Binding>>;

/// `bind` gives the kernel of the operator struct `T`. It may be an overloaded name.
template <class T, Kernel (*bind)(const T&, Binding&)>
BinderFor<Binding> binder() {
  return binder_for<T, Binding, bind>();
}

}  // namespace skerry::cpu
