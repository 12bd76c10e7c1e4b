// Chooses how a convolution is computed. The method is chosen at load time, because the weights are
// packed for it, and perhaps before the image's size is known. The kernel for that method is chosen
// for each plan, among those that read the same layout.

#include "backends/cpu/conv/convolution.h"

#include "backends/cpu/conv/depthwise_conv.h"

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

/// Whether the kernel that skips the padding pays. It passes over the sums once for each tap, which
/// weighs more against a product of few channels.
bool skips_padding(const ConvShape& shape) {
  return shape.groups == 1 && share_inside(shape.window) < (shape.in_channels >= 64 ? 0.75 : 0.25);
}

/// The input's size may not be known yet when a method is chosen. This assumes the padding that
/// keeps the size of the image.
ConvShape with_usual_padding(ConvShape shape) {
  for (WindowAxis& s : shape.window) {
    s.size = s.out * s.stride;
    s.pad_begin = reach(s) / 2;
  }
  return shape;
}

/// How many taps of a 3x3 window the direct method multiplies.
double direct_taps(const ConvShape& shape) {
  const ConvShape padded = with_usual_padding(shape);
  return skips_padding(padded) ? 9 * share_inside(padded.window) : 9;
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
  // The depthwise kernel also takes narrow groups, which it puts side by side in a vector.
  const Index group = shape.in_channels;
  if (shape.groups > 1 && group == shape.out_channels && kernels.lanes % group == 0)
    return Method::depthwise;
  const auto is_plain_3 = [](const WindowAxis& s) { return s.kernel == 3 && s.stride == 1; };
  // Rounding the input to bfloat16 pays only if each element is then used often. A layer with few
  // input channels gains more by staying direct, which lets it be fused with its neighbours.
  const bool is_deep = shape.groups == 1 && shape.in_channels >= 64 && shape.out_channels >= 32;
  Method best = allow_bf16 && is_deep ? Method::bf16 : Method::direct;
  if (!std::ranges::all_of(shape.window, is_plain_3)) return best;
  for (const Method method : {Method::winograd2, Method::winograd4}) {
    if (cost_of(kernels, method, shape) < cost_of(kernels, best, shape)) best = method;
  }
  return best;
}

bool gains_by_pairs(const KernelSet& kernels, const ConvShape& shape) {
  if (kernels.pairs == nullptr || !has_spare_adders() || shape.groups != 1 ||
      skips_padding(with_usual_padding(shape)))
    return false;
  // Pairs save 29% of the steps. Balancing costs as much as 17 more filters, and what each result
  // needs as much as 14 more steps.
  const Index depth = shape.in_channels * volume(shape.window, &WindowAxis::kernel);
  return 17.0 / static_cast<double>(shape.out_channels) + 14.0 / static_cast<double>(depth) < 0.29;
}

SharedConvolution make_convolution(const KernelSet& kernels, Method method, const ConvShape& shape,
                                   int threads, bool with_prologue, Index zero_taps) {
  // A product with a single row takes as long as fetching its weights, or about as long as four
  // rows.
  const Index work = std::max(shape.macs(), 4 * packed_size(kernels, method, shape));
  threads = worthwhile_threads(kernels, static_cast<double>(work), threads);
  if (method == Method::direct && !with_prologue && zero_taps == 0 && skips_padding(shape))
    return make_sparse_taps(kernels, shape, threads);
  if (method == Method::direct || method == Method::bf16 || method == Method::paired)
    return make_direct(kernels, method, shape, threads, with_prologue, zero_taps);
  if (method == Method::depthwise)
    return std::make_shared<DepthwiseConv>(kernels, nullptr, shape, threads);
  return make_winograd(kernels, method, shape, threads);
}

}  // namespace skerry::cpu
