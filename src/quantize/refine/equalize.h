#pragma once

#include "quantize/place/placement.h"

namespace skerry::quantization {

/// Scales up the channels that use little of their tensor's range, in the layers that make them,
/// and down again in the layers that read them. The network's outputs stay the same, and `seen`
/// stays true. Where weights have one scale a tensor, it evens out their ranges too.
///
/// Gives the number of sets of tensors that it changed.
int equalize(Network& network, Observations& seen, const Placement& placement,
             const Constraints& constraints);

/// The gates, as in a SiLU or a HardSwish, that keep very uneven channels from being equalized.
std::vector<int> gates_in_the_way(const Network& network, const Observations& seen,
                                  const Placement& placement, const Constraints& constraints);

}  // namespace skerry::quantization
