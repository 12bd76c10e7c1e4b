#include "backends/cpu/conv/convolution.h"

#include "backends/cpu/schedule/tiling.h"

namespace skerry::cpu {
namespace {

/// The share of all windows' taps that are not padding.
double share_inside(const Window& window) {
  double share = 1;
  for (const WindowAxis& s : window) {
    Index taps = 0;
    for (Index tap = 0; tap < s.kernel; ++tap)
      taps += std::max<Index>(outputs_inside(s, tap).count, 0);
    share *= static_cast<double>(taps) / static_cast<double>(std::max<Index>(s.kernel * s.out, 1));
  }
  return share;
}

/// Each tap then costs a pass over its sums, which shows beside the product of a few channels.
bool skips_padding(const ConvShape& shape) {
  return shape.groups == 1 && share_inside(shape.window) < (shape.in_channels >= 64 ? 0.75 : 0.25);
}

/// The taps of a direct 3x3 window that cost anything. Sizes may not be known yet, so it takes the
/// padding to keep them.
double direct_taps(ConvShape shape) {
  for (WindowAxis& s : shape.window) {
    s.size = s.out;
    s.pad_begin = s.dilation;
  }
  return skips_padding(shape) ? 9 * share_inside(shape.window) : 9;
}

/// An estimate of a method's time for one group, in multiply-adds at the core's peak.
double cost_of(const KernelSet& kernels, Method method, const ConvShape& shape) {
  const bool direct = method == Method::direct || method == Method::bf16;
  const double points = method == Method::direct ? direct_taps(shape)
                        : direct                 ? 9
                                                 : static_cast<double>(tile_points(method));
  auto tiles = static_cast<double>(shape.batch);
  for (const WindowAxis& s : shape.window)
    tiles *= static_cast<double>(direct ? s.out : tiles_along(s, method));
  const auto in = static_cast<double>(shape.in_channels) / (method == Method::bf16 ? 2 : 1);
  const auto out = static_cast<double>(round_up(shape.out_channels, kernels.lanes));

  // A core does two vectors of multiply-adds a cycle, and gets about 8 bytes a cycle from memory.
  // The two overlap, though not perfectly.
  const double products = tiles * points * in * out;
  const double fetching = points * in * out * sizeof(float) * kernels.lanes / 4;
  // A transformed vector costs about four cycles, most of them on its trip through L2.
  const double transforms =
      direct ? 0 : 8 * tiles * points * (std::max<double>(in, kernels.lanes) + out);
  return std::max(products, fetching) + std::min(products, fetching) / 4 + transforms;
}

}  // namespace

Method choose_method(const KernelSet& kernels, const ConvShape& shape, bool allow_bf16) {
  // Groups that do not fill a vector sit side by side in one.
  const Index group = shape.in_channels;
  if (shape.groups > 1 && group == shape.out_channels && kernels.lanes % group == 0)
    return Method::depthwise;
  const auto is_plain_3 = [](const WindowAxis& s) { return s.kernel == 3 && s.stride == 1; };
  // Rounding the input pays only where each element is used often, and a short sum gains more by
  // being fused with its neighbours.
  const bool is_deep = shape.groups == 1 && shape.in_channels >= 64 && shape.out_channels >= 32;
  Method best = allow_bf16 && is_deep ? Method::bf16 : Method::direct;
  if (!std::ranges::all_of(shape.window, is_plain_3)) return best;
  for (const Method method : {Method::winograd2, Method::winograd4}) {
    if (cost_of(kernels, method, shape) < cost_of(kernels, best, shape)) best = method;
  }
  return best;
}

std::shared_ptr<const Convolution> make_convolution(const KernelSet& kernels, Method method,
                                                    const ConvShape& shape, int threads,
                                                    bool with_prologue) {
  // A single row is bound by fetching its weights, as if it had several.
  const Index work = std::max(shape.macs(), 4 * packed_size(kernels, method, shape));
  threads = worthwhile_threads(kernels, static_cast<double>(work), threads);
  if (method == Method::direct && !with_prologue && skips_padding(shape))
    return make_sparse_taps(kernels, shape, threads);
  if (method == Method::direct || method == Method::bf16)
    return make_direct(kernels, method, shape, threads, with_prologue);
  if (method == Method::depthwise) return make_depthwise(kernels, shape, threads);
  return make_winograd(kernels, method, shape, threads);
}

}  // namespace skerry::cpu
