// Packs weights in the order in which their kernel reads them. They may come straight from a mapped
// file, so nothing here may assume that they are aligned. The layouts, outermost axis first:
//
//   direct     group, panel, tap, channel, column
//   bf16       panel, tap, pair of channels, column
//   Winograd   panel, point, channel, column
//   depthwise  tap, partner in the group, channel
//   line       that of direct; then panel, point, part, tap of the other axis, phase,
//              channel, column
//
// Paired weights have their points outermost, as `PointLayout` says.

#include <cstring>

#include "backends/cpu/conv/convolution.h"
#include "core/base/convert.h"

namespace skerry::cpu {
namespace {

/// The rows of a panel that are transposed at a time. They fit L1, and are a whole number both of
/// 3x3 filters and of vectors.
constexpr Index chunk_rows = 144;
constexpr Index widest_panel = 64;

/// Without the cast, Clang assumes that `p` is aligned.
float read_unaligned(const float* p) {
  float value;
  std::memcpy(&value, reinterpret_cast<const char*>(p), sizeof value);
  return value;
}

/// Of one group. For a line method it is that of its direct weights.
PointLayout layout_of(const KernelSet& kernels, Packing packing, const ConvShape& shape) {
  const bool is_square = packing.method == Method::winograd2 || packing.method == Method::winograd4;
  const Index channels = divide_up(shape.in_channels, packing.method == Method::bf16 ? 2 : 1);
  return {kernels, is_square ? tile_points(packing.method) : 1,
          is_square ? channels : channels * volume(shape.window, &WindowAxis::kernel),
          shape.out_channels, packing.is_paired};
}

PointLayout line_layout(const KernelSet& kernels, Packing packing, const ConvShape& shape) {
  return {kernels, line_points, LineScheme(packing.method, shape).depth, shape.out_channels,
          packing.is_paired};
}

bool balance_points(const KernelSet& kernels, ThreadPool& pool, const PointLayout& layout,
                    float* packed) {
  bool suits = true;
  for (Index point = 0; layout.is_paired && point < layout.points; ++point)
    suits &= balance_weights(kernels, pool, layout.panels, layout.depth,
                             packed + point * layout.stride(0));
  return suits;
}

void pack_depthwise(const KernelSet& kernels, const ConvShape& shape, const float* weights,
                    float* packed) {
  const Index taps = volume(shape.window, &WindowAxis::kernel);
  const Index group = shape.in_channels;
  const Index channels = shape.groups * group;
  const Index pitch = round_up(channels, kernels.lanes);
  std::fill_n(packed, taps * group * pitch, 0.0F);
  for (Index row = 0; row < taps * group; ++row) {
    for (Index c = 0; c < channels; ++c) {
      const Index filter = c ^ (row % group);
      packed[row * pitch + c] =
          read_unaligned(weights + (filter * group + c % group) * taps + row / group);
    }
  }
}

void pack_bf16(const KernelSet& kernels, const ConvShape& shape, const Panels& panels, Index panel,
               const float* weights, MatrixStrides strides, float* packed) {
  const Index taps = volume(shape.window, &WindowAxis::kernel);
  const Index pairs = divide_up(shape.in_channels, 2);
  float* out = packed + panels.first(panel) * taps * pairs;
  for (Index row = 0; row < taps * pairs; ++row, out += panels.padded(panel)) {
    std::array<float, 2 * widest_panel> both{};
    for (Index i = 0; i < 2 * panels.columns(panel); ++i) {
      const Index channel = row % pairs * 2 + i % 2;
      if (channel == shape.in_channels) continue;
      const Index at = (channel * taps + row / pairs) * strides.row_stride +
                       (panels.first(panel) + i / 2) * strides.column_stride;
      both[i] = read_unaligned(weights + at);
    }
    kernels.layers->to_bf16({both.data()}, {out}, 1, 2 * panels.padded(panel));
  }
}

}  // namespace

Index packed_size(const KernelSet& kernels, Packing packing, const ConvShape& shape) {
  if (packing.method == Method::depthwise) {
    return volume(shape.window, &WindowAxis::kernel) * shape.in_channels *
           round_up(shape.groups * shape.in_channels, kernels.lanes);
  }
  return shape.groups * layout_of(kernels, packing, shape).size +
         (is_line(packing.method) ? line_layout(kernels, packing, shape).size : 0);
}

bool pack_weights(const KernelSet& kernels, ThreadPool& pool, Packing packing,
                  const ConvShape& shape, const float* weights, bool channels_first,
                  float* packed) {
  const Method method = packing.method;
  const Index taps = volume(shape.window, &WindowAxis::kernel);
  if (method == Method::depthwise) {
    pack_depthwise(kernels, shape, weights, packed);
    return true;
  }

  const PointLayout layout = layout_of(kernels, packing, shape);
  const Panels& panels = layout.panels;
  const bool is_direct = layout.points == 1;
  const Index channels = shape.in_channels;
  const Index depth = channels * taps;
  const MatrixStrides strides =
      channels_first ? MatrixStrides{shape.out_channels, 1} : MatrixStrides{1, depth};
  const auto pack = [&](Index group, Index panel) {
    if (method == Method::bf16)
      return pack_bf16(kernels, shape, panels, panel, weights, strides, packed);
    const float* in = weights + group * shape.out_channels * depth;
    float* out = packed + group * layout.size + layout.start(panel);
    if (taps == 1) return pack_panel(kernels, panels, panel, in, strides, depth, out);

    const Index padded = panels.padded(panel);
    alignas(64) std::array<float, chunk_rows * widest_panel> chunk;
    for (Index first = 0; first < depth; first += chunk_rows) {
      const Index rows = std::min(chunk_rows, depth - first);
      pack_panel(kernels, panels, panel, in + first, strides, rows, chunk.data());
      for (Index row = 0; row < rows; row += is_direct ? 1 : taps) {
        const float* source = chunk.data() + row * padded;
        float* target = out + ((first + row) % taps * channels + (first + row) / taps) * padded;
        if (is_direct) {
          std::copy_n(source, padded, target);
        } else {
          winograd_kernels(kernels, method)
              .weights({source, padded}, {target, layout.stride(panel)}, padded);
        }
      }
    }
  };
  const Index cost = layout.size / panels.count();
  parallel_for(pool, shape.groups * panels.count(), cost,
               [&](Index i) { pack(i / panels.count(), i % panels.count()); });
  if (!is_line(method)) return balance_points(kernels, pool, layout, packed);

  const PointLayout line = line_layout(kernels, packing, shape);
  float* points = packed + layout.size;
  parallel_for(pool, panels.count(), line_points * cost, [&](Index i) {
    pack_line_points(kernels, {method, shape}, shape, panels.padded(i), packed + layout.start(i),
                     {points + line.start(i), line.stride(i)});
  });
  const bool suits = balance_points(kernels, pool, layout, packed);
  return balance_points(kernels, pool, line, points) && suits;
}

std::optional<Tensor> narrowed(const KernelSet& kernels, Packing& packing, const ConvShape& shape,
                               const Tensor& packed) {
  const PointLayout layout = layout_of(kernels, packing, shape);
  const std::span floats = packed.values<float>();
  const Index count = layout.start(layout.panels.count());
  const auto holds = [&](DType dtype, Index first, std::uint16_t* halves) {
    std::array<float, chunk_rows * widest_panel> widened;
    const Index size = std::min(std::ssize(widened), count - first);
    convert(DType::f32, &floats[first], dtype, halves, size);
    kernels.layers->widen(packing.storage, halves, widened.data(), size);
    return std::memcmp(widened.data(), &floats[first], size * sizeof(float)) == 0;
  };

  Tensor narrow(DType::f32, {packed.size() - count / 2});
  auto* halves = reinterpret_cast<std::uint16_t*>(narrow.bytes());
  for (const auto& [storage, dtype] :
       {std::pair(Storage::bf16, DType::bf16), {Storage::f16, DType::f16}}) {
    packing.storage = storage;
    Index first = 0;
    while (first < count && holds(dtype, first, halves + first)) first += chunk_rows * widest_panel;
    if (first < count) continue;
    std::ranges::copy(floats.subspan(count), narrow.values<float>().begin() + count / 2);
    return narrow;
  }
  packing.storage = Storage::f32;
  return {};
}

}  // namespace skerry::cpu
