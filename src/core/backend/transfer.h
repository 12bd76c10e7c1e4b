#pragma once

// Tensors in the memory of any back end. A value's `home` is its device, or null for the host.
//
// A tensor on a device has a type and a shape but no `bytes()`: its `owner()` is the device's
// buffer. Whoever holds such a tensor must know its home.

#include "core/backend/backend.h"
#include "core/ops/lowered.h"

namespace skerry {

/// The node that copies its input to its own back end. In either direction, it is a step of the
/// device's plan.
struct Transfer {
  static constexpr std::string_view name = "Transfer";
  static constexpr ops::Traits traits = ops::keeps_half;

  void infer(ops::Inference& io) const { io.set_like(0, 0); }
};

/// Not initialised.
Tensor allocate_on(const Backend* home, DType dtype, const Shape& shape);

inline Handle handle_of(const Tensor& tensor, const Backend* home) {
  return const_cast<void*>(home != nullptr ? tensor.owner().get() : tensor.bytes());
}

/// The two have the same type and shape. They lie on the host or on one and the same device.
void copy_elements(const Tensor& from, const Backend* from_home, const Tensor& to,
                   const Backend* to_home);

/// A copy of `tensor` in new memory of `to`.
Tensor copy_to(const Backend* to, const Tensor& tensor, const Backend* from);

}  // namespace skerry
