#pragma once

#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/lowered.h"

namespace skerry::ops {

/// The gradient of a MaxPool's input, in ONNX's layout. Float32 images expand to the two below.
struct MaxPoolGradient {
  static constexpr std::string_view name = "MaxPoolGradient";
  static constexpr Traits traits = whole_in_training;
  enum Input { output_gradient, x };

  Vars expand(Expansion& io) const;

  /// The flat position in `image` of each element that the pool takes.
  Var positions(Var image) const;

  Attributes pool;  ///< Those of the MaxPool
};

/// For each element of a max pool over channels-last images, the pixel of its image that it takes.
struct Maxima {
  static constexpr std::string_view name = "Maxima";

  void infer(Inference& io) const;

  WindowAttributes window;
};

/// Adds each element of `pooled` to the pixel that `maxima` names, in channels-last images of
/// zeros.
struct Unpool {
  static constexpr std::string_view name = "Unpool";
  enum Input { pooled, maxima, output_shape };

  void infer(Inference& io) const;
};

}  // namespace skerry::ops
