#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// A tensor that an input becomes before it is rounded to integers, and the range that those hold.
struct InputRange {
  std::size_t input = 0;
  ValueId value = no_value;
  double low = 0;
  double high = 0;
  double step = 0;

  /// Clipping at that end changes nothing, as below 0 before a Relu.
  bool is_flat_below = false;
  bool is_flat_above = false;
};

/// Where each input of numbers is first quantized with a fixed scale. That is after moves and
/// scalings alone, or failing that, after a few layers that were left in float.
std::vector<InputRange> input_ranges(const Graph& graph);

/// Whether a NaN in that input would be rounded to a number. It would not if the graph tests the
/// input for NaN itself.
bool quantizes_nan(const Graph& graph, std::size_t input);

}  // namespace skerry
