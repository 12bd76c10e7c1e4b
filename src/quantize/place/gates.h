#pragma once

#include "quantize/calibrate/observe.h"

namespace skerry::quantization {

/// The network's graph, with each x f(x) among `gates` turned into x f(1 x), where there is a 1 for
/// each channel. Scaling x then leaves f as it was, if those are scaled the other way. `seen` grows
/// by the new values.
Graph with_restorers(const Network& network, std::span<const int> gates, Observations& seen);

}  // namespace skerry::quantization
