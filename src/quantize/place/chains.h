#pragma once

#include <set>

#include "quantize/calibrate/observe.h"

namespace skerry::quantization {

/// Tensors whose channels can only be scaled together, and the steps around them.
struct Chain {
  ValueIds tensors;
  std::set<int> writers;  ///< Layers
  std::set<int> readers;  ///< Layers

  /// Steps that need the channels as they were: the Sigmoid of a SiLU, or a HardSwish.
  std::set<int> gates;

  /// Multiplications by a 1 for each channel, which can take the scales out again before a gate.
  std::set<int> restorers;
};

/// Those whose scales nothing else would notice.
std::vector<Chain> find_chains(const Network& network, const Observations& seen);

}  // namespace skerry::quantization
