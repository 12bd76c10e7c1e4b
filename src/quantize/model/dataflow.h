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

/// A float tensor on which the quantized model is compared with the float one.
struct MonitoredTensor {
  ValueId id;
  Index layer_channels;  ///< Of the layer that gives it with no activation, as for logits; else 0

  /// For each Concat that its values pass through, the sizes of the parts.
  std::vector<Ints> joined;
};

/// The float outputs. An output that comes from a discrete decision is replaced by the numbers that
/// the decision is made from.
std::vector<MonitoredTensor> monitored_tensors(const Network& network);

/// The monitored tensors, with each Softmax's input in place of its result. The error of
/// probabilities comes from the few samples that are close calls, and would choose among candidates
/// by chance.
ValueIds compared_values(const Network& network);

}  // namespace skerry::quantization
