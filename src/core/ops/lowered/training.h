#pragma once

// Lowered operators that only training graphs have.

#include "core/ops/lowered.h"

namespace skerry::ops {

/// A float32 tensor in which a fraction `ratio` of the elements is 0, and the others are
/// `1 / (1 - ratio)`. Each is decided by a hash of its position, of `stream` and of the int64 seed,
/// so the mask does not depend on the threads.
struct DropoutMask {
  static constexpr std::string_view name = "DropoutMask";
  enum Input { shape, seed };

  void infer(Inference& io) const { io.set(0, DType::f32, io.elements(shape)); }

  float ratio;
  std::uint64_t stream;  ///< Differs between the masks of a graph
};

}  // namespace skerry::ops
