#pragma once

// Cross-layer equalization (Nagel and others, 2019), by the ranges of activations. A tensor has one
// scale, so a channel that uses little of its range gets few levels. The layers that make such a
// channel scale it up, and those that read it scale it down again. The trap is a channel that was
// weak only on the samples, which would then clip: so each gets a margin.

#include "quantize/place/placement.h"

namespace skerry::quantization {

/// Equalizes each group of tensors, and gives the number of groups that it changed. The network's
/// outputs stay the same, and `stats` is updated. If weights have one scale per tensor, it evens
/// out their ranges too.
int equalize(Network& network, Statistics& stats, const Placement& placement,
             const Constraints& constraints);

/// The SiLU and HardSwish gates that keep very uneven channels from being equalized.
std::vector<int> gates_worth_rescaling(const Network& network, const Statistics& stats,
                                       const Placement& placement, const Constraints& constraints);

}  // namespace skerry::quantization
