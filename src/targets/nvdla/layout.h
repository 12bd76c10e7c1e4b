#pragma once

// How the hardware keeps features and weights in memory.

#include <span>
#include <string>
#include <vector>

#include "targets/nvdla/hardware.h"

namespace skerry::nvdla {

/// A cube of int8 features. It is a stack of surfaces of 8 channels each. A surface is made of
/// lines, and a line has one atom for each pixel.
struct FeatureLayout {
  Index channels = 0;
  Index height = 0;
  Index width = 0;
  Index line_stride = atom * width;
  Index surface_stride = line_stride * height;

  Index surfaces() const { return divide_up(channels, atom); }
  Index elements() const { return channels * height * width; }

  Index offset(Index channel, Index y, Index x) const {
    return channel / atom * surface_stride + y * line_stride + x * atom + channel % atom;
  }

  /// The bytes from the cube's start to the end of its last atom.
  Index extent() const { return offset((surfaces() - 1) * atom, height - 1, width); }

  bool operator==(const FeatureLayout&) const = default;
};

/// Copies dense CHW data into a cube of `extent()` bytes. Unused channels and gaps are left as they
/// are.
void pack_features(const FeatureLayout& layout, const std::int8_t* dense, std::int8_t* cube);
void unpack_features(const FeatureLayout& layout, const std::int8_t* cube, std::int8_t* dense);

struct WeightLayout {
  Index kernels = 0;
  Index channels = 0;
  Index height = 0;
  Index width = 0;

  Index kernel_bytes() const { return channels * height * width; }
  Index bytes() const { return round_up(kernels * kernel_bytes(), atom); }
};

/// Reorders weights from ONNX's order (kernel, channel, row, column) to the hardware's.
std::string pack_weights(const WeightLayout& layout, std::span<const std::int8_t> dense);
std::vector<std::int8_t> unpack_weights(const WeightLayout& layout, const std::int8_t* packed);

}  // namespace skerry::nvdla
