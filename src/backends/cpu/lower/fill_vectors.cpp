// The kernels hold one filter in each lane of a vector, so a layer with a few filters in each group
// leaves most lanes idle. These rules restate such a layer as one that fills them.

#include "backends/cpu/lower/rules.h"
#include "core/ops/lowered/layers.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

using ops::Conv;

/// With two or four filters for each channel, it is a depthwise layer on copies of the channels.
Vars on_repeated_channels(Rewriter& r, const Node& node, Conv conv) {
  ops::Filter& filter = conv.geometry.filter;
  Vars inputs = r.inputs_of(node);
  Var& x = inputs[Conv::x];
  if (x.dims().back() != filter.groups) return {};
  for (; filter.out_channels > 1; filter.out_channels /= 2, filter.groups *= 2)
    x = ops::emit(ops::Interleave{0, filter.groups}, {x, x}, "Repeat");
  return {ops::emit(std::move(conv), inputs, node.label)};
}

/// Reshapes the lines of channels-last images to that many pixels and channels.
Var with_line(Var images, Index pixels, Index channels) {
  Ints shape(images.rank() - 2, 0);
  shape.insert(shape.end(), {pixels, channels});
  return reshape(images, shape);
}

/// Computes several neighbouring pixels as extra filters. Those are shifted copies of the real
/// ones, padded with zeros to one wider window.
Vars by_several_pixels(Rewriter& r, const Node& node, Conv conv) {
  const Var weights = r.in(node, Conv::weights);
  const Var bias = r.in(node, Conv::bias);
  auto& [filter, window_attributes] = conv.geometry;
  const Dims& x = r.in(node, Conv::x).dims();
  const Dims y = conv.geometry.output(x);
  const std::span sizes = std::span(x).subspan(1, filter.kernel.size());
  if (!std::ranges::all_of(sizes, &Dim::known) || product(y) == 0 || !weights.is_constant() ||
      (bias && !bias.is_constant()) ||
      choose_method(kernels_of(r), expected_shape(conv.geometry, y)) != Method::direct) {
    return {};
  }

  Window window = window_attributes.window(sizes, to_dims(filter.kernel));
  WindowAxis& across = window.back();
  const Index filters = filter.out_channels;
  Index pixels = kernels_of(r).lanes / filters;
  while (across.out % pixels != 0) --pixels;
  const Index zero_taps = (pixels - 1) * across.stride;
  const bool saves_a_third = 3 * (across.kernel + zero_taps) <= 2 * pixels * across.kernel;
  if (!saves_a_third || across.dilation != 1 || !passes::is_finite(weights)) return {};

  Vars copies;
  for (Index shift = 0; shift <= zero_taps; shift += across.stride) {
    copies.push_back(
        call(Op::Pad, {weights, r.ints({shift, zero_taps - shift}), {}, r.ints({-1})}));
  }
  across.stride *= pixels;
  filter.out_channels *= pixels;
  filter.kernel.back() += zero_taps;
  window_attributes = ops::WindowAttributes(ops::attributes_of(window));
  const Vars inputs = {r.in(node, Conv::x), concat(copies, 0),
                       bias ? concat(Vars(pixels, bias), 0) : Var()};
  const Var wide = emit_packed(r, {conv.geometry, Method::direct, zero_taps}, inputs, node.label);
  return {with_line(wide, across.out, filters)};
}

}  // namespace

Vars fill_vectors(Rewriter& r, const Node& node) {
  const Conv* conv = ops::as<Conv>(node);
  if (conv == nullptr || conv->geometry.axes() == 0) return {};
  const ops::Filter& filter = conv->geometry.filter;
  if (2 * filter.out_channels > kernels_of(r).lanes) return {};
  // A rule that throws would keep `pack_layers` from the node, which then could not run.
  if (!r.in(node, Conv::x).type().dims) return {};
  if (filter.groups == 1) return by_several_pixels(r, node, *conv);
  const bool repeats =
      filter.in_channels == 1 && (filter.out_channels == 2 || filter.out_channels == 4);
  return repeats ? on_repeated_channels(r, node, *conv) : Vars();
}

}  // namespace skerry::cpu
