#pragma once

// Cuts sliding windows into pieces that fit the engines' buffers.

#include <optional>

#include "core/base/geometry/window.h"
#include "targets/nvdla/compiler/schedule.h"
#include "targets/offload/plane_window.h"

namespace skerry::nvdla::compiler {

using offload::PlaneWindow;

/// Its windows end exactly where its padding does.
struct AxisTile {
  IndexRange inputs, outputs;
  Index before = 0, after = 0;
};

/// Into `count` pieces of nearly equal size.
std::vector<AxisTile> cut(const WindowAxis& axis, Index count);

/// A convolution is one op for each row and column of pieces.
struct Tiling {
  std::vector<AxisTile> rows, columns;
  Index data_banks = 0;
  Index weight_banks = 0;
  bool keeps_weights = false;  ///< They all fit, so that only the first piece fetches them
};

/// The banks that `count` of the kernels need.
Index banks_for(const WeightLayout& weights, Index count);

/// The one that fetches the least. Throws if not even one window fits beside 8 kernels.
Tiling tile(const PlaneWindow& window, const WeightLayout& weights);

}  // namespace skerry::nvdla::compiler
