#pragma once

// Lowered convolutions. Their images are channels-last, and their weights are as the model has
// them. A product with a matrix of weights is a convolution without spatial axes.

#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/expression.h"

namespace skerry::ops {

/// The dims of the channels-last image `x`, with the spatial sizes that the window leaves.
Dims windowed_dims(const WindowAttributes& window, const Ints& kernel, Dims x);

/// The window over the channels-last image `x`. An axis of one pixel goes in front of a single
/// axis, so that it always has two.
Window image_window(const WindowAttributes& window, const Ints& kernel, const Dims& x);

/// ONNX's strides, dilations and pads for a window.
Attributes attributes_of(const Window& window);

/// The sizes of a layer's weights.
struct Filter {
  /// For weights in ONNX's order: filters, channels, and the kernel's axes.
  static Filter of(const Shape& weights, Index groups);

  /// The shape for one image of one pixel, with a window of two axes that has only the kernel.
  ConvShape shape() const;

  Index groups = 1;
  Index out_channels = 0;       ///< Of one group
  Index in_channels = 0;        ///< Of one group
  Ints kernel;                  ///< Empty for a matrix
  bool channels_first = false;  ///< The matrix is [channels, filters], and not the reverse
};

/// What a convolution's shapes follow from, whatever its element type.
struct ConvGeometry {
  /// From the attributes of an ONNX convolution, and the shape of its weights.
  static ConvGeometry of(const Attributes& attributes, const Shape& weights);

  int axes() const { return static_cast<int>(filter.kernel.size()); }

  /// Checks the input's dims, and gives the output's.
  Dims output(Dims x) const;

  /// The same for input 0 of a node.
  Dims output(const Operands& io) const {
    return output(axes() > 0 ? io.dims(0, axes() + 2) : io.dims(0));
  }

  /// With a window of two axes. The rows of a matrix product become one line of pixels.
  ConvShape shape(const Dims& x) const;

  Filter filter;
  WindowAttributes window = WindowAttributes(Attributes());
};

/// `epilogue(prologue(x) * weights + bias)` in float32.
///
/// Input 0 of the prologue is `x`, and that of the epilogue is the sum. Their other inputs follow
/// the layer's own, those of the prologue first.
struct Conv {
  static constexpr std::string_view name = "Conv";
  static constexpr Traits traits = never_folded;
  enum Input { x, weights, bias, first_operand };

  int first_epilogue_operand() const {
    return first_operand + (prologue ? prologue->inputs() - 1 : 0);
  }

  void infer(Inference& io) const;

  ConvGeometry geometry;
  std::optional<Expression> prologue;
  std::optional<Expression> epilogue;

  /// The sums are whole numbers that must stay exact, which rules out a method that rounds more
  /// than the sum itself does.
  bool exact = false;
};

/// The gradient of a convolution's weights, as [filters, kernel..., channels].
struct FilterGradient {
  static constexpr std::string_view name = "FilterGradient";
  enum Input { x, output_gradient };

  void infer(Inference& io) const;
  Dims weight_dims() const;

  ConvGeometry geometry;
};

}  // namespace skerry::ops
