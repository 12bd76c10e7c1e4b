#pragma once

#include <set>

#include "quantize/model/network.h"

namespace skerry::quantization {

/// Tensors whose channels can only be scaled together, with the steps around them.
struct EqualizationGroup {
  ValueIds tensors;
  std::set<int> writers;  ///< The layers that make them
  std::set<int> readers;  ///< The layers that read them

  /// Steps that need the unscaled channels: the Sigmoid of a SiLU, or a HardSwish.
  std::set<int> gates;

  /// Multiplications by a constant of ones, which can undo the scaling before a gate.
  std::set<int> rescalers;
};

/// The groups whose channels can be scaled without any change to the network's outputs.
std::vector<EqualizationGroup> find_equalization_groups(const Network& network);

}  // namespace skerry::quantization
