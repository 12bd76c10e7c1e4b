#pragma once

#include "quantize/observe.h"

namespace skerry::quantization {

/// What integers would ruin.
struct Hazards {
  Strings reasons;  ///< For each step: why it must stay in float, if it must
  Strings notes;
};

/// Finds arithmetic on sizes and indices, masks, values that are not finite, and outputs that join
/// parts of very different sizes.
Hazards find_hazards(const Network& network, const Observations& seen);

}  // namespace skerry::quantization
