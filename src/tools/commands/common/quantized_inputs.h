#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// The tensor that is computed from an input just before it is quantized, and the range that its
/// integers can represent.
struct InputRange {
  std::size_t input = 0;
  ValueId value = no_value;
  double low = 0;
  double high = 0;
  double step = 0;

  /// Whether clipping at that end is harmless, as it is below 0 before a Relu.
  bool is_flat_below = false;
  bool is_flat_above = false;
};

/// Finds where each input is first quantized with a fixed scale. It prefers a place that the input
/// reaches through only moves and scalings, and else takes one behind a few float layers.
std::vector<InputRange> input_ranges(const Graph& graph);

/// Whether a NaN in that input would be rounded to a number. It would not if the graph tests the
/// input for NaN itself.
bool quantizes_nan(const Graph& graph, std::size_t input);

}  // namespace skerry
