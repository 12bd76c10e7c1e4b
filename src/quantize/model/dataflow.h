#pragma once

// Questions about what depends on what in a network.

#include "quantize/model/network.h"

namespace skerry::quantization {

/// How `find_data_values` follows data.
struct DataTracing {
  bool through_integers = false;  ///< Also through values that are not float, such as an ArgMax's
  bool from_pixels = false;       ///< A cast from 8 or 16 bits starts data too
};

/// For each value: whether it derives from a float input or from weights, and not only from sizes,
/// indices and flags.
std::vector<bool> find_data_values(const Network& network, DataTracing tracing);

/// For each step: whether a convolution or a matrix product depends on its results.
std::vector<bool> find_steps_before_layers(const Network& network);

/// For each step: whether it makes or follows a discrete decision with no layer after it, such as
/// an ArgMax, a threshold or non-maximum suppression. A small error before such a step can reorder
/// its whole result.
std::vector<bool> find_decisions(const Network& network);

}  // namespace skerry::quantization
