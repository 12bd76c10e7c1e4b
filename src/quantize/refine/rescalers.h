#pragma once

#include "quantize/calibrate/statistics.h"

namespace skerry::quantization {

/// The network's graph, in which each gate x f(x) among `gates` becomes x f(r x). The rescaler r is
/// a constant of ones, one for each channel. Equalization can then scale x, and keep f's argument
/// the same by scaling r the other way. `stats` gains entries for the new values.
Graph with_rescalers(const Network& network, std::span<const int> gates, Statistics& stats);

}  // namespace skerry::quantization
