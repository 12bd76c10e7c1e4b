#pragma once

#include "quantize/calibrate/observe.h"

namespace skerry::quantization {

/// For each value: whether its operator cannot make it negative, given its operands. Samples count
/// only for an input of the model, and only if they hold very many values.
std::vector<bool> find_never_negative(const Network& network, const Observations& seen);

}  // namespace skerry::quantization
