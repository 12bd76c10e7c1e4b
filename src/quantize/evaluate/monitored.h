#pragma once

#include "quantize/model/network.h"

namespace skerry::quantization {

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

}  // namespace skerry::quantization
