#pragma once

#include "quantize/calibrate/statistics.h"

namespace skerry::quantization {

/// For each value: whether the graph proves that it is never negative. The samples count as proof
/// only for an input of the model, and only if they hold very many values.
std::vector<bool> find_never_negative(const Network& network, const Statistics& stats);

}  // namespace skerry::quantization
