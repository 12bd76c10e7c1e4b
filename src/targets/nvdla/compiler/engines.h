#pragma once

// Turns a convolution, an elementwise step or a pool of any size into ops of the three engines, by
// cutting it into tiles that fit their buffers.

#include "targets/nvdla/compiler/sdp_config.h"
#include "targets/offload/plane_window.h"

namespace skerry::nvdla::compiler {

using offload::PlaneWindow;

/// A tile along one axis. `before` and `after` are exactly the padding that its windows need.
struct AxisTile {
  IndexRange inputs, outputs;
  Index before = 0, after = 0;
};

/// Cuts the outputs into `count` tiles of nearly equal size.
std::vector<AxisTile> cut(const WindowAxis& axis, Index count);

/// A convolution becomes one op for each pair of a row tile and a column tile.
struct Tiling {
  std::vector<AxisTile> rows, columns;
  Index data_banks = 0;
  Index weight_banks = 0;
  bool keeps_weights = false;  ///< All weights fit, so only the first tile fetches them
};

/// The banks that `count` of the kernels need.
Index banks_for(const WeightLayout& weights, Index count);

/// Finds the tiling that fetches the fewest bytes. Throws if the buffer cannot hold one window and
/// 8 kernels.
Tiling tile(const PlaneWindow& window, const WeightLayout& weights);

/// The weights of a convolution in which each kernel reads `depth` adjacent channels.
struct GroupedWeights {
  Index depth = 1;
  std::vector<Index> first_channels;  ///< One for each kernel
  std::vector<std::int8_t> weights;   ///< By kernel, channel, row and column

  Index kernels() const { return std::ssize(first_channels); }
};

struct Convolution {
  Feature src;
  PlaneWindow window;
  GroupedWeights filter;
  Index pad_value = 0;

  FeatureLayout result() const { return {filter.kernels(), window.y.out, window.x.out}; }
};

/// The hardware has no grouped convolution. So every 8 kernels become a dense convolution over only
/// the channels that they read.
void convolve(Schedule& schedule, const Convolution& convolution, const SdpConfig& sdp,
              const Feature& dst);

void transform(Schedule& schedule, const Feature& src, const SdpConfig& sdp, const Feature& dst);

/// An average includes the padding in its count.
Feature pool(Schedule& schedule, const Feature& src, const PlaneWindow& window, PdpOp::Mode mode,
             Index pad_value = 0);

}  // namespace skerry::nvdla::compiler
