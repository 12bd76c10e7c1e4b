#include "kernels/convolution.h"

#include "kernels/tiling.h"

namespace skerry::kernels {
namespace {

/// An estimate of a method's time, in multiply-adds at the core's peak.
double cost_of(const KernelSet& kernels, Method method, const ConvShape& shape) {
  const Slide& down = shape.window[0];
  const Slide& across = shape.window[1];
  const bool direct = method == Method::direct || method == Method::bf16;
  const Index side = direct ? 1 : tile_side(method);
  const auto points = static_cast<double>(direct ? 9 : tile_points(method));
  const auto tiles =
      static_cast<double>(shape.batch * divide_up(down.out, side) * divide_up(across.out, side));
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
  const auto is_plain_3 = [](const Slide& s) {
    return s.kernel == 3 && s.stride == 1 && s.dilation == 1;
  };
  // Rounding the input pays only where each element is used often, and a short sum gains more by
  // being fused with its neighbours.
  const bool is_deep = shape.groups == 1 && shape.in_channels >= 64 && shape.out_channels >= 32;
  Method best = allow_bf16 && is_deep ? Method::bf16 : Method::direct;
  if (shape.groups > 1 || !std::ranges::all_of(shape.window, is_plain_3)) return best;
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
  if (method == Method::direct || method == Method::bf16)
    return make_direct(kernels, method, shape, threads, with_prologue);
  if (method == Method::depthwise) return make_depthwise(kernels, shape, threads);
  return make_winograd(kernels, method, shape, threads);
}

}  // namespace skerry::kernels
