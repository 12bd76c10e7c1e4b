#pragma once

// What the gradients of several families share.

#include "core/ops/common/expansions.h"
#include "core/ops/lowered.h"

namespace skerry::ops {

/// `gradient`, summed over the axes along which `x` was broadcast.
Var sum_to(Var gradient, Var x);

/// `gradient` where `low < x < high`, and else 0. An infinite `high` is no bound.
Var gate(Var gradient, Var x, float low, float high = std::numeric_limits<float>::infinity());

/// `gradient` where `condition` holds, and else 0.
Var masked(Var gradient, Var condition);

/// How many elements of `x` a reduction along `axes` takes at a time, as an int64 scalar.
Var count_along(Var x, const Ints& axes);

/// A gradient of 0 for `x`.
Var zero_gradient(Var x);

/// The gradient of `x`, if element `i` of the output is the one at the flat position
/// `positions[i]`.
Var scattered(Var gradient, Var positions, Var x);

/// For any operator whose output only picks elements of input 0: it runs on their positions.
Vars gradient_of_picks(Backward& io);

/// Undoes a broadcast by summing, where open sizes hide the axes until the shapes are known.
struct SumTo {
  static constexpr std::string_view name = "SumTo";
  enum Input { gradient, shape };

  void infer(Inference& io) const {
    io.set(0, io.dtype(gradient), io.elements(shape));
    require(!conflict(broadcast(io.dims(gradient), io.elements(shape)), io.dims(gradient)),
            "the shape does not broadcast to the gradient's");
  }
};

}  // namespace skerry::ops
