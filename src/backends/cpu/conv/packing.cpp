// Packs weights in the order in which their kernel reads them. They may come straight from a mapped
// file, so nothing here may assume that they are aligned. The layouts, outermost axis first:
//
//   direct     group, panel, tap, channel, column
//   bf16       panel, tap, pair of channels, column
//   Winograd   panel, point, channel, column
//   depthwise  tap, partner in the group, channel

#include <cstring>

#include "backends/cpu/conv/convolution.h"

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

Index rows_per_channel(Method method, const ConvShape& shape) {
  const bool transformed = method == Method::winograd2 || method == Method::winograd4;
  return transformed ? tile_points(method) : volume(shape.window, &WindowAxis::kernel);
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

Index packed_size(const KernelSet& kernels, Method method, const ConvShape& shape) {
  const Index rows = rows_per_channel(method, shape);
  if (method == Method::depthwise) {
    return rows * shape.in_channels * round_up(shape.groups * shape.in_channels, kernels.lanes);
  }
  const Index channels = divide_up(shape.in_channels, method == Method::bf16 ? 2 : 1);
  return shape.groups * rows * channels * round_up(shape.out_channels, kernels.lanes);
}

void pack_weights(const KernelSet& kernels, ThreadPool& pool, Method method, const ConvShape& shape,
                  const float* weights, bool channels_first, float* packed) {
  const Index taps = volume(shape.window, &WindowAxis::kernel);
  if (method == Method::depthwise) return pack_depthwise(kernels, shape, weights, packed);

  const Panels panels = panels_for(kernels, method, shape.out_channels);
  const bool is_direct = method == Method::direct || method == Method::paired;
  const Index channels = shape.in_channels;
  const Index depth = channels * taps;
  const Index packed_depth = channels * rows_per_channel(method, shape);
  const MatrixStrides strides =
      channels_first ? MatrixStrides{shape.out_channels, 1} : MatrixStrides{1, depth};
  const auto pack = [&](Index group, Index panel) {
    if (method == Method::bf16)
      return pack_bf16(kernels, shape, panels, panel, weights, strides, packed);
    const float* in = weights + group * shape.out_channels * depth;
    float* out = packed + (group * panels.padded_total() + panels.first(panel)) * packed_depth;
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
              .weights({source, padded}, {target, channels * padded}, padded);
        }
      }
    }
  };
  parallel_for(pool, shape.groups * panels.count(), packed_depth * panels.widest(),
               [&](Index i) { pack(i / panels.count(), i % panels.count()); });
}

}  // namespace skerry::cpu
