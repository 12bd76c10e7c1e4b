#pragma once

// A table from operators to the functions that give their kernels, for any back end.

#include <typeindex>

#include "core/backend/binding.h"
#include "core/ops/lowered.h"

namespace skerry {

/// `Io` is `Binding`, or the back end's own extension of it.
template <class Io>
struct BinderFor {
  std::type_index op;
  Kernel (*bind)(const ops::Operator&, Io&);
};

/// The entry for the operator struct `T`. `bind` is a `Kernel(const T&, Io&)`.
template <class T, class Io, Kernel (*bind)(const T&, Io&)>
BinderFor<Io> binder_for() {
  return {typeid(ops::OperatorFor<T>),
          [](const ops::Operator& op, Io& io) { return bind(ops::unwrap<T>(op), io); }};
}

}  // namespace skerry
