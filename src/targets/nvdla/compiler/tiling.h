#pragma once

// Cuts a convolution or a pool into tiles that fit the engines' buffers.

#include "core/base/geometry/window.h"
#include "targets/nvdla/compiler/schedule.h"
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

}  // namespace skerry::nvdla::compiler
