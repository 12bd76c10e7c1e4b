// Lowers pools. Max pools run on the PDP. That engine cannot rescale, and it rounds an average to
// its input's scale, which is often far coarser than the result's. So most averages run as
// convolutions with weights of 1.

#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {
namespace {

/// Whether a single window covers the whole axis, with no padding.
bool is_global(const WindowAxis& axis) {
  return axis.out == 1 && axis.kernel == axis.size && axis.pad_begin == 0 && axis.dilation == 1;
}

bool is_global(const PlaneWindow& window) { return is_global(window.y) && is_global(window.x); }

WindowAxis whole(Index size) {
  return {.size = size, .kernel = size, .stride = size <= max_stride ? size : 1};
}

/// Windows that neither overlap nor leave gaps. The last one may reach into padding.
WindowAxis tiles(Index size, Index tile) {
  return {.size = size, .kernel = tile, .stride = tile, .out = divide_up(size, tile)};
}

void check_pool(const Layer& layer) {
  require(layer.outputs.size() == 1 || !layer.outputs[1],
          "it also gives the indices of its maxima");
  const PlaneWindow window = engine_window(layer);
  cube_of(layer.in(0).shape);
  cube_of(layer.out().shape);
  if (is_global(window)) return;
  const Index longest =
      layer.op.is_any_of({Op::MaxPool, Op::GlobalMaxPool}) ? max_pool_window : max_kernel;
  for (const WindowAxis& axis : {window.y, window.x}) {
    require(axis.dilation == 1, "its window is dilated");
    require(axis.kernel <= longest, "its window is {} long, and at most {} is possible",
            axis.kernel, longest);
    require(std::max(axis.pad_begin, cut(axis, 1)[0].after) < axis.kernel,
            "its padding is as wide as its window, so that one holds nothing else");
  }
}

void lower_maximum(Lowering& l, const Layer& layer) {
  Feature x = l.cube(layer.in(0));
  const PlaneWindow window = engine_window(layer);
  if (!is_global(window)) x = pool(l.schedule, x, window, PdpOp::Mode::max);
  while (is_global(window) && x.plane() > 1) {
    const auto axis = [](Index size) { return tiles(size, std::min(size, max_pool_window)); };
    x = pool(l.schedule, x, {axis(x.layout.height), axis(x.layout.width)}, PdpOp::Mode::max);
  }
  l.finish(layer, x, int8_params(layer.in(0)));
}

/// Sums the windows of each channel. The padding counts as a real 0. `sdp` must be set up for 8
/// channels.
Feature summed(Lowering& l, const Feature& src, const QuantParams& quant, const PlaneWindow& window,
               const SdpConfig& sdp) {
  const Index channels = src.layout.channels;
  const Feature dst = l.schedule.allocate({channels, window.y.out, window.x.out});
  const auto sum = [&](const Feature& from, const PlaneWindow& over, const Feature& to) {
    GroupedWeights ones = {1, {}, std::vector<std::int8_t>(from.layout.channels * over.taps(), 1)};
    for (Index c = 0; c < from.layout.channels; ++c) ones.first_channels.push_back(c);
    convolve(l.schedule, {from, over, ones, quant.zero_point()}, sdp, to);
  };
  const WindowAxis& y = window.y;
  if (channels > atom && !sdp.x2.operand.is_stored() && y.pad_begin == 0 && y.kernel <= y.stride &&
      y.size == y.out * y.stride) {
    // No window would cross from one surface into the next, so all surfaces can run as one tall
    // plane.
    const Index surfaces = src.layout.surfaces();
    const WindowAxis tall = {
        .size = y.size * surfaces, .kernel = y.kernel, .stride = y.stride, .out = y.out * surfaces};
    if (tall.size <= max_dimension) {
      sum({src.buffer, src.offset, {atom, tall.size, window.x.size}}, {tall, window.x},
          {dst.buffer, 0, {atom, tall.out, window.x.out}});
      return dst;
    }
  }
  for (Index c = 0; c < channels; c += atom) {
    const IndexRange slice = {c, std::min(atom, channels - c)};
    sum(src.channels(slice), window, dst.channels(slice));
  }
  return dst;
}

/// Maps the integer sum of a window to its real value divided by `count`.
LinearMap mean_of(const QuantParams& quant, const PlaneWindow& window, double count) {
  const auto taps = static_cast<double>(window.taps());
  const LinearMap one = dequantizer_of(quant);
  return {one.factor / count, one.term * taps / count, one.reach * taps};
}

Feature refolded(Feature x) {
  x.layout = folded_for_kernel(x.layout).value_or(x.layout);
  return x;
}

void lower_global_average(Lowering& l, const Layer& layer) {
  const QuantParams quant = int8_params(layer.in(0));
  Feature x = l.cube(layer.in(0));
  auto count = static_cast<double>(x.plane());
  // A plane too large for one kernel is averaged in tiles first, and each tile's mean is rounded.
  // Many small tiles let those errors cancel, and an odd size has no ties to round.
  for (x = refolded(x); std::max(x.layout.height, x.layout.width) > max_kernel; x = refolded(x)) {
    const auto axis = [](Index size) {
      return tiles(size, std::min(divide_up(size, max_kernel) | 1, max_stride - 1));
    };
    const PlaneWindow window = {axis(x.layout.height), axis(x.layout.width)};
    const auto taps = static_cast<double>(window.taps());
    x = summed(l, x, quant, window,
               rescale(l.schedule, std::array{mean_of(quant, window, taps)}, quant));
    count /= taps;
  }
  const PlaneWindow window = {whole(x.layout.height), whole(x.layout.width)};
  l.finish(layer,
           rescale(l.schedule, std::array{mean_of(quant, window, count)}, int8_params(layer.out())),
           [&](const SdpConfig& all) { return summed(l, x, quant, window, all); });
}

void lower_average(Lowering& l, const Layer& layer) {
  const PlaneWindow window = engine_window(layer);
  if (is_global(window)) return lower_global_average(l, layer);
  const Feature x = l.cube(layer.in(0));
  const QuantParams from = int8_params(layer.in(0));
  const QuantParams to = int8_params(layer.out());
  const auto taps = static_cast<double>(window.taps());
  const Ints rows = divisors_along(layer, window.y);
  const Ints columns = divisors_along(layer, window.x);
  const bool is_even = std::ranges::min(rows) * std::ranges::min(columns) == window.taps();
  if (is_even && from == to && std::max(window.y.kernel, window.x.kernel) <= max_pool_window)
    return l.finish(layer, pool(l.schedule, x, window, PdpOp::Mode::average, from.zero_point()),
                    from);

  const LinearMap mean = mean_of(from, window, taps);
  RealCube gains = {{std::min(atom, x.layout.channels), window.y.out, window.x.out}, {}};
  for (Index c = 0; !is_even && c < gains.layout.channels; ++c) {
    for (const Index high : rows) {
      for (const Index wide : columns)
        gains.values.push_back(taps / static_cast<double>(high * wide));
    }
  }
  l.finish(layer,
           is_even ? rescale(l.schedule, std::array{mean}, to)
                   : with_constant(l.schedule, mean, SdpFunction::multiply, gains, to),
           [&](const SdpConfig& all) { return summed(l, x, from, window, all); });
}

}  // namespace

LayerRules pool_operators() {
  return {{Op::AveragePool, {check_pool, lower_average}},
          {Op::GlobalAveragePool, {check_pool, lower_average}},
          {Op::GlobalMaxPool, {check_pool, lower_maximum}},
          {Op::MaxPool, {check_pool, lower_maximum}}};
}

}  // namespace skerry::nvdla::compiler
