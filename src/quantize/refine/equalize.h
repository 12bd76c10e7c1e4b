#pragma once

// Cross-layer equalization (Nagel and others, 2019), by the ranges of activations. A tensor has one
// scale, so a channel that uses little of its range gets few levels. The layers that make such a
// channel scale it up, and those that read it scale it down again. The trap is a channel that was
// weak only on the samples, which would then clip: so each gets a margin.

#include <set>

#include "quantize/model/network.h"
#include "quantize/place/placement.h"

namespace skerry::quantization {

/// Equalizes each group of tensors, and gives the number of groups that it changed. The network's
/// outputs stay the same, and its statistics are updated. If weights have one scale per tensor, it
/// evens out their ranges too.
int equalize(Network& network, const Placement& placement, const Constraints& constraints);

/// The SiLU and HardSwish gates that keep very uneven channels from being equalized.
std::vector<int> gates_worth_rescaling(const Network& network, const Placement& placement,
                                       const Constraints& constraints);

/// The network's graph, in which each gate x f(x) among `gates` becomes x f(r x). The rescaler r is
/// a constant of ones, one for each channel. Equalization can then scale x, and keep f's argument
/// the same by scaling r the other way. `network.stats` gains entries for the new values.
Graph with_rescalers(Network& network, std::span<const int> gates);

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
