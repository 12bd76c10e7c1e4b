// Chooses how a convolution is computed. The method is chosen at load time, because the weights are
// packed for it, and perhaps before the image's size is known. The kernel for that method is chosen
// for each plan, among those that read the same layout.

#include "backends/cpu/conv/convolution.h"

#include <optional>

namespace skerry::cpu {
namespace {

/// A line method takes several times the memory, and has no prologue.
constexpr double least_line_gain = 1.15;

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

/// The arithmetic of a method, for one group.
struct Work {
  Work(const KernelSet& kernels, Method method, const ConvShape& shape);

  /// An estimate of its time, in multiply-adds at the core's peak.
  double cost(bool is_paired) const {
    // Pairs save 29% of the steps. Balancing costs as much as 17 more filters, and what each result
    // needs as much as 14 more steps.
    const double share = is_paired ? 0.71 + 17 / filters + 14 / depth : 1;
    const double products = rows * points * depth * filters * share;

    // A core does two vectors of multiply-adds a cycle, and gets about 8 bytes a cycle from memory.
    // The two overlap, though not perfectly.
    const double fetching = passes * points * depth * filters * lanes;
    return std::max(products, fetching) + std::min(products, fetching) / 4 + transforms;
  }

  double lanes;
  double filters;
  double rows;  // Of each product
  double points = 1;
  double depth;
  double passes = 1;  // Over the weights
  double transforms = 0;
};

Work::Work(const KernelSet& kernels, Method method, const ConvShape& shape)
    : lanes(kernels.lanes),
      filters(static_cast<double>(round_up(shape.out_channels, kernels.lanes))),
      rows(static_cast<double>(shape.batch)),
      depth(static_cast<double>(shape.in_channels)) {
  const auto times = [](double& value, Index factor) { value *= static_cast<double>(factor); };
  double transformed = std::max(depth, lanes);  // Floats that each row's point takes from the input
  if (is_line(method)) {
    const LineScheme scheme(method, shape);
    const WindowAxis& other = shape.window[1 - scheme.axis];
    passes = rows;  // A block lies within one image
    times(rows, other.out * tiles_along(shape.window[scheme.axis], scheme.side));
    points = line_points;
    depth = static_cast<double>(scheme.depth);
    // Blocks transform again the lines that they share, and each call costs about a vector more.
    transformed += lanes;
    times(transformed, scheme.stride * (other.kernel > 1 ? 2 * other.stride : 1));
  } else if (method == Method::winograd2 || method == Method::winograd4) {
    for (const WindowAxis& s : shape.window) times(rows, tiles_along(s, tile_side(method)));
    times(points, tile_points(method));
  } else {
    const ConvShape padded = with_usual_padding(shape);
    times(rows, volume(shape.window, &WindowAxis::out));
    times(depth, volume(shape.window, &WindowAxis::kernel));
    depth *= method == Method::bf16 ? 0.5 : skips_padding(padded) ? share_inside(padded.window) : 1;
    return;
  }
  // A transformed vector costs about four cycles, most of them on its trip through L2.
  transforms = 8 * rows * points * (transformed + filters);
}

double cost_of(const KernelSet& kernels, Method method, const ConvShape& shape) {
  return Work(kernels, method, shape).cost(gains_by_pairs(kernels, method, shape, true));
}

/// The line method that takes the window, if one does.
std::optional<Method> line_method(const ConvShape& shape) {
  const WindowAxis& s = shape.window[LineScheme(Method::line, shape).axis];
  // Tiles of a long window read many tiles further on, the more so with dilation.
  if (shape.groups != 1 || s.kernel <= s.stride || reach(s) > std::max<Index>(s.out, 32)) return {};
  if (s.stride == 2 && s.dilation == 1) return Method::strided_line;
  return s.stride == 1 ? std::optional(Method::line) : std::nullopt;
}

}  // namespace

Method choose_method(const KernelSet& kernels, const ConvShape& shape, bool allow_bf16,
                     bool allow_line) {
  // The depthwise kernel also takes narrow groups, which it puts side by side in a vector.
  const Index group = shape.in_channels;
  if (shape.groups > 1 && group == shape.out_channels && kernels.lanes % group == 0)
    return Method::depthwise;
  const auto is_plain_3 = [](const WindowAxis& s) { return s.kernel == 3 && s.stride == 1; };
  // Rounding the input to bfloat16 pays only if each element is then used often. A layer with few
  // input channels gains more by staying direct, which lets it be fused with its neighbours.
  const bool is_deep = shape.groups == 1 && shape.in_channels >= 64 && shape.out_channels >= 32;
  Method best = allow_bf16 && is_deep ? Method::bf16 : Method::direct;
  const auto try_out = [&](Method method, double margin) {
    if (margin * cost_of(kernels, method, shape) < cost_of(kernels, best, shape)) best = method;
  };
  if (std::ranges::all_of(shape.window, is_plain_3)) {
    try_out(Method::winograd2, 1);
    try_out(Method::winograd4, 1);
  } else if (const auto line = allow_line ? line_method(shape) : std::nullopt) {
    try_out(*line, least_line_gain);
  }
  return best;
}

bool gains_by_pairs(const KernelSet& kernels, Method method, const ConvShape& shape,
                    bool are_constant) {
  if (kernels.pairs == nullptr || !has_spare_adders() || shape.groups != 1 ||
      method == Method::bf16 ||
      (method == Method::direct && skips_padding(with_usual_padding(shape)))) {
    return false;
  }
  const Work work(kernels, method, shape);
  // Balancing the weights takes as long as 40 rows. A transformed row is staged twice, which pays
  // only for a clear gain.
  const double balancing = are_constant ? 0 : 40 * work.points * work.depth * work.filters;
  return work.cost(true) + balancing < work.cost(false) * (work.points > 1 ? 0.95 : 1);
}

SharedConvolution make_convolution(const KernelSet& kernels, Packing packing,
                                   const ConvShape& shape, int threads, bool with_prologue,
                                   Index zero_taps) {
  if (packing.method == Method::depthwise) return make_depthwise(kernels, shape, threads);

  // The weights of a line method start with those of the direct one, for an image that is small.
  // The batch has no say, so that a sample gives the same bits in any.
  Method& method = packing.method;
  if (is_line(method)) {
    ConvShape image = shape;
    image.batch = 1;
    const auto cost = [&](Method m) { return Work(kernels, m, image).cost(packing.is_paired); };
    if (cost(Method::direct) < cost(method)) method = Method::direct;
  }

  // A product with a single row takes as long as fetching its weights, or about as long as four
  // rows.
  const Index work = std::max(shape.macs(), 4 * packed_size(kernels, packing, shape));
  threads = worthwhile_threads(kernels, static_cast<double>(work), threads);
  if (method == Method::direct && !packing.is_paired && !with_prologue && zero_taps == 0 &&
      skips_padding(shape))
    return make_sparse_taps(kernels, shape, threads);
  if (method == Method::direct || method == Method::bf16)
    return make_direct(kernels, packing, shape, threads, with_prologue, zero_taps);
  return (is_line(method) ? make_line_winograd : make_winograd)(kernels, packing, shape, threads);
}

}  // namespace skerry::cpu
