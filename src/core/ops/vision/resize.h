#pragma once

#include "core/base/geometry/sampling.h"
#include "core/ops/table.h"

namespace skerry::ops {

/// Resizing by nearest, linear or cubic sampling.
struct Resize final : Operator {
  enum Input { x, roi, scales, sizes };
  enum class Aspect { stretch, not_larger, not_smaller };

  using Axes = std::vector<ResizedAxis>;

  Sampling sampling;
  Aspect aspect;
  Ints axes;
  float extrapolation;

  explicit Resize(const Attributes& a);
  static Vars upgrade(Expansion& io);

  /// Opset 11 has empty tensors for inputs that are left out.
  static bool given(const Operands& io, Input i) { return io.has(i) && io.size(i) > 0; }

  static std::vector<double> reals(const Operands& io, Input i);
  Ints listed(const Operands& io) const;

  /// The axis whose scale all others take, to keep the aspect ratio.
  ResizedAxis leading_axis(const Operands& io, const Ints& along) const;

  /// The new size of each axis of `along`.
  Dims new_sizes(const Operands& io, const Ints& along) const;

  bool crops(const Operands& io) const {
    return sampling.transform == Sampling::Transform::crop && given(io, roi);
  }

  void infer(Inference& io) const override;

  /// How each axis of the input changes, given the shape of the output.
  Axes resized_axes(const Operands& io, const Shape& to) const;
  Vars gradient(Backward& io) const override;
};

}  // namespace skerry::ops
