#pragma once

#include "core/ops/common/gradients.h"
#include "core/ops/lowered/conv.h"

namespace skerry::ops {

/// For each element of a max pool over channels-last images, the pixel of its image that it takes.
struct Maxima {
  static constexpr std::string_view name = "Maxima";

  void infer(Inference& io) const {
    io.set(0, DType::i32, windowed_dims(window, window.kernel, io.dims(0)));
  }

  WindowAttributes window;
};

/// Adds each element of `pooled` to the pixel that `maxima` names, in channels-last zeros.
struct Unpool {
  static constexpr std::string_view name = "Unpool";
  enum Input { pooled, maxima, output_shape };

  void infer(Inference& io) const {
    require(!conflict(io.dims(pooled), io.dims(maxima)),
            "the gradient should have the pool's shape");
    io.set(0, DType::f32, io.elements(output_shape));
  }

  WindowAttributes window;  ///< Of the pool
};

/// The gradient of a MaxPool's input, in ONNX's layout.
struct MaxPoolGradient {
  static constexpr std::string_view name = "MaxPoolGradient";
  static constexpr Traits traits = whole_in_training;
  enum Input { output_gradient, x };

  Vars expand(Expansion& io) const {
    if (io.dtype(x) != DType::f32 || io.rank(x) > 4)
      return {scattered(io[output_gradient], positions(io[x]), io[x])};
    const Var image = channels_to_last(io[x]);
    const WindowAttributes window(pool);
    const Vars inputs = {channels_to_last(io[output_gradient]), emit(Maxima{window}, {image}),
                         shape_of(image)};
    return {channels_from_last(emit(Unpool{window}, inputs))};
  }

  /// The flat position in `image` of each element that the pool takes.
  Var positions(Var image) const {
    Attributes row_major = pool;
    row_major.erase("storage_order");
    return image.builder->add(Op::MaxPool, {image}, row_major, 2)[1];
  }

  Attributes pool;  ///< Those of the MaxPool
};

}  // namespace skerry::ops
