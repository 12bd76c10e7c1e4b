// Lowers reshapes, and Concat and Slice along the channels. These cost nothing if they keep whole
// atoms together. Otherwise a 1x1 convolution picks the channels, since no other engine can move a
// channel within an atom.

#include <cmath>

#include "core/base/convert.h"
#include "core/ops/operands.h"
#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {
namespace {

void check_reshape(const Layer& layer) { layer.require_constants("shape is"); }

void check_transpose(const Layer& layer) {
  const Shape& shape = layer.in(0).shape;
  Ints axes = layer.attributes.ints("perm");
  if (axes.empty()) {
    for (Index axis = std::ssize(shape); axis-- > 0;) axes.push_back(axis);
  }
  std::erase_if(axes, [&](Index axis) { return shape[axis] == 1; });
  require(std::ranges::is_sorted(axes), "it reorders numbers, and nv_small has no engine for that");
}

void lower_reshape(Lowering& l, const Layer& layer) {
  l.alias(layer);
  const QuantParams from = int8_params(layer.in(0));
  if (from != int8_params(layer.out()) || std::isfinite(layer.clamp.low) ||
      std::isfinite(layer.clamp.high))
    l.finish(layer, l.any(layer.in(0)), from);
}

bool is_channel_axis(const Operand& x, Index axis) {
  return ops::normalize_axis(axis, x.rank()) == (x.rank() == 1 ? 0 : 1);
}

/// Makes the layer's result from the given channels of `src`. `maps` turn their integers into real
/// numbers.
void pick(Lowering& l, const Layer& layer, const Feature& src, const Ints& channels,
          std::span<const LinearMap> maps) {
  const Index height = src.layout.height, width = src.layout.width;
  const Convolution convolution = {src,
                                   {{.size = height, .out = height}, {.size = width, .out = width}},
                                   {1, channels, std::vector<std::int8_t>(channels.size(), 1)}};
  l.finish(layer, convolution, rescale(l.schedule, maps, int8_params(layer.out())));
}

void check_concat(const Layer& layer) {
  require(is_channel_axis(layer.out(), layer.attributes.integer("axis")),
          "it joins along another axis than that of the channels");
  for (const Operand& part : layer.inputs)
    require(!part.is_constant(), "its input '{}' is a constant", part.name);
  cube_of(layer.out().shape);
}

void lower_concat(Lowering& l, const Layer& layer) {
  const QuantParams to = int8_params(layer.out());
  const bool is_aligned =
      std::all_of(layer.inputs.begin(), layer.inputs.end() - 1,
                  [](const Operand& part) { return cube_of(part.shape).channels % atom == 0; });

  // Each part starts on an atom boundary. Where it can, the layer that computes a part writes it
  // straight there.
  FeatureLayout cube = cube_of(layer.out().shape);
  Ints channels;
  std::vector<LinearMap> maps;
  const int joined = l.schedule.allocate(cube).buffer;
  cube.channels = 0;
  for (const Operand& input : layer.inputs) {
    Feature part = l.cube(input);
    if (is_aligned) part = l.requantized(part, int8_params(input), to);
    const Index first = round_up(cube.channels, atom);
    DlaBuffer& buffer = l.claim(part);
    buffer.parent = joined;
    buffer.offset = cube.offset(first, 0, 0);
    for (cube.channels = first; cube.channels < first + part.layout.channels; ++cube.channels) {
      channels.push_back(cube.channels);
      maps.push_back(dequantizer_of(int8_params(input)));
    }
  }
  l.schedule.buffers[joined].layout = cube;
  if (is_aligned) return l.finish(layer, {joined, 0, cube}, to);
  pick(l, layer, {joined, 0, cube}, channels, maps);
}

/// The channels that a Slice keeps. Throws if it changes another axis.
Ints sliced_channels(const Layer& layer) {
  layer.require_constants("bounds are");
  const Operand& x = layer.in(0);
  const FeatureLayout from = cube_of(x.shape);
  const FeatureLayout to = cube_of(layer.out().shape);
  const Ints starts = to_ints(layer.in(1).data);
  const Ints axes = layer.in(3) ? to_ints(layer.in(3).data) : Ints();
  const Ints steps = layer.in(4) ? to_ints(layer.in(4).data) : Ints(starts.size(), 1);
  Index first = 0, step = 1;
  bool keeps_planes = from.height == to.height && from.width == to.width;
  for (Index i = 0; i < std::ssize(starts); ++i) {
    if (!is_channel_axis(x, axes.empty() ? i : axes[i])) {
      keeps_planes &= steps[i] > 0;
      continue;
    }
    first = std::clamp<Index>(starts[i] < 0 ? starts[i] + from.channels : starts[i], 0,
                              from.channels - 1);
    step = steps[i];
  }
  require(keeps_planes, "it slices another axis than that of the channels");
  Ints channels;
  for (Index c = 0; c < to.channels; ++c) channels.push_back(first + c * step);
  return channels;
}

void check_slice(const Layer& layer) { sliced_channels(layer); }

void lower_slice(Lowering& l, const Layer& layer) {
  const Feature x = l.cube(layer.in(0));
  const QuantParams from = int8_params(layer.in(0));
  const Ints channels = sliced_channels(layer);
  const IndexRange run = {channels.front(), std::ssize(channels)};
  if (run.first % atom == 0 && run.end() == channels.back() + 1)
    return l.finish(layer, x.channels(run), from);
  pick(l, layer, x, channels, std::array{dequantizer_of(from)});
}

}  // namespace

LayerRules movement_operators() {
  LayerRules operators = {{Op::Concat, {check_concat, lower_concat}},
                          {Op::Slice, {check_slice, lower_slice}},
                          {Op::Transpose, {check_transpose, lower_reshape}}};
  for (const Op op : {Op::Flatten, Op::Identity, Op::Reshape, Op::Squeeze, Op::Unsqueeze})
    operators[op] = {check_reshape, lower_reshape};
  return operators;
}

}  // namespace skerry::nvdla::compiler
