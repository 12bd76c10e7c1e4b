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

/// A kernel that calls `body(T{}, frame)`, where `T` is the type of input 0: float or double.
template <class Body>
Kernel float_kernel(const Binding& io, const Body& body) {
  return visit_float(
      io.dtype(0), [&]<class T>(T) -> Kernel { return [body](const Frame& f) { body(T{}, f); }; });
}

}  // namespace skerry::cpu
