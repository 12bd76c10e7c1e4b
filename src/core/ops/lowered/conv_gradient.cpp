// The gradients of a convolution, in ONNX's layout. Most are convolutions themselves, and so run on
// the forward kernels.

#include <utility>

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/conv.h"

namespace skerry::ops {
namespace {

/// Gives the gradients of the input, the weights and the bias. It has Conv's attributes.
struct ConvGrad final : Operator {
  enum Input { output_gradient, x, weights };

  Vars expand(Expansion& io) const override {
    const int rank = io.rank(weights);
    require(rank >= 3, "the weights should have at least 3 axes");
    const Dims image = io.dims(x, rank);
    const Dims& w = io.dims(weights);
    const Attributes& a = io.node().attributes;
    const Window window =
        WindowAttributes(a).window(std::span(image).subspan(2), std::span(w).subspan(2));
    const Index groups = a.integer("group", 1);
    Dims y = {image[0], w[0]};
    for (const WindowAxis& axis : window) y.emplace_back(axis.out);
    require(groups > 0 && y[1].value() % groups == 0 && !image[1].conflicts(w[1] * groups) &&
                !conflict(io.dims(output_gradient), y),
            "the operands are not those of one convolution");
    Ints all_but_channels = axes_between(1, rank);
    all_but_channels[0] = 0;
    return {input_gradient(io, window, groups), weight_gradient(io, window, groups),
            reduce(Op::ReduceSum, io[output_gradient], all_but_channels, false)};
  }

  static Attributes grouped(const Window& window, Index groups) {
    Attributes a = attributes_of(window);
    a.set({"group", groups});
    return a;
  }

  static Var input_gradient(Expansion& io, Window window, Index groups) {
    // Without strides it is a convolution with the flipped weights. That also multiplies the
    // padding, so it serves only where the output is not much smaller than the input.
    const auto can_flip = [](const WindowAxis& s) {
      return s.stride == 1 && s.pad_begin < reach(s) && s.pad_end < reach(s);
    };
    Shape w = io.shape(weights);
    if (std::ranges::all_of(window, can_flip) &&
        (w[1] == 1 ||
         2 * volume(window, &WindowAxis::size) <= 3 * volume(window, &WindowAxis::out))) {
      Var flipped =
          transpose(reshape(io[weights], {groups, w[0] / groups, w[1], -1}), {0, 2, 1, 3});
      if (volume(window, &WindowAxis::kernel) > 1)
        flipped = slice(flipped, 3, -1, -max_elements, -1);
      w[1] = std::exchange(w[0], w[1] * groups) / groups;
      for (WindowAxis& s : window) {
        s.pad_begin = reach(s) - 1 - s.pad_begin;
        s.pad_end = reach(s) - 1 - s.pad_end;
      }
      return call(Op::Conv, {io[output_gradient], reshape(flipped, w)}, grouped(window, groups));
    }
    Ints output_padding;
    for (WindowAxis& s : window) {
      // How far the last window ends before the input does.
      const Index unread = s.pad_begin + s.size - (s.out - 1) * s.stride - reach(s);
      output_padding.push_back(std::max<Index>(unread, 0));
      s.pad_end = std::max<Index>(-unread, 0);
    }
    Attributes a = grouped(window, groups);
    a.set({"output_padding", output_padding});
    return call(Op::ConvTranspose, {io[output_gradient], io[weights]}, a);
  }

  static Var weight_gradient(Expansion& io, Window window, Index groups) {
    const Shape w = io.shape(weights);
    if (io.dtype(output_gradient) == DType::f32 && window.size() <= 2) {
      return channels_from_last(
          emit(FilterGradient{ConvGeometry::of(io.node().attributes, w)},
               {channels_to_last(io[x]), channels_to_last(io[output_gradient])}, "ConvGrad"));
    }
    // With batch and channels swapped, it is a convolution of the input with the gradient.
    Shape images = {w[1], -1};
    for (WindowAxis& s : window) {
      images.push_back(s.size);
      std::swap(s.stride, s.dilation);
    }
    const Var image = reshape(swap_axes(regroup(io[x], 1, 2, {groups, w[1]}), 0, 2), images);
    Var y = call(Op::Conv, {image, swap_axes(io[output_gradient], 0, 1)}, grouped(window, groups));
    for (int axis = 2; axis < io.rank(weights); ++axis) y = slice(y, axis, 0, w[axis]);
    return swap_axes(y, 0, 1);
  }
};

}  // namespace

Table layer_gradients_table() {
  return {define<ConvGrad>("com.microsoft.ConvGrad", {3}, whole_in_training)};
}

}  // namespace skerry::ops
