#include "targets/nvdla/layout.h"

namespace skerry::nvdla {
namespace {

/// Calls `visit(dense, packed)` with each element's position in both layouts.
template <class Visit>
void each_feature(const FeatureLayout& layout, const Visit& visit) {
  Index dense = 0;
  for (Index c = 0; c < layout.channels; ++c) {
    for (Index y = 0; y < layout.height; ++y) {
      const Index line = layout.offset(c, y, 0);
      for (Index x = 0; x < layout.width; ++x) visit(dense++, line + x * atom);
    }
  }
}

/// The same for weights. A last group of fewer than 8 kernels or channels is not padded.
template <class Visit>
void each_weight(const WeightLayout& layout, const Visit& visit) {
  const Index taps = layout.height * layout.width;
  Index packed = 0;
  for (Index group = 0; group < layout.kernels; group += atom) {
    const Index group_end = std::min(group + atom, layout.kernels);
    for (Index block = 0; block < layout.channels; block += atom) {
      const Index block_end = std::min(block + atom, layout.channels);
      for (Index tap = 0; tap < taps; ++tap) {
        for (Index k = group; k < group_end; ++k) {
          for (Index c = block; c < block_end; ++c)
            visit((k * layout.channels + c) * taps + tap, packed++);
        }
      }
    }
  }
}

}  // namespace

void pack_features(const FeatureLayout& layout, const std::int8_t* dense, std::int8_t* cube) {
  each_feature(layout, [=](Index from, Index to) { cube[to] = dense[from]; });
}

void unpack_features(const FeatureLayout& layout, const std::int8_t* cube, std::int8_t* dense) {
  each_feature(layout, [=](Index to, Index from) { dense[to] = cube[from]; });
}

std::string pack_weights(const WeightLayout& layout, std::span<const std::int8_t> dense) {
  require(std::ssize(dense) == layout.kernels * layout.kernel_bytes(),
          "{} kernels of {} weights cannot be made of {}", layout.kernels, layout.kernel_bytes(),
          dense.size());
  std::string packed(layout.bytes(), '\0');
  each_weight(layout, [dense, out = packed.data()](Index from, Index to) {
    out[to] = static_cast<char>(dense[from]);
  });
  return packed;
}

std::vector<std::int8_t> unpack_weights(const WeightLayout& layout, const std::int8_t* packed) {
  std::vector<std::int8_t> dense(layout.kernels * layout.kernel_bytes());
  each_weight(layout,
              [packed, out = dense.data()](Index to, Index from) { out[to] = packed[from]; });
  return dense;
}

}  // namespace skerry::nvdla
