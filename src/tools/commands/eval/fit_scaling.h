#pragma once

#include "tools/commands/eval/options.h"

namespace skerry {

/// Finds how a classifier's pixels are scaled, by running it with each usual scaling on up to
/// `most` of the pictures in `options.inputs`, against their truth. Gives the flags of the one that
/// fits, by name, and notes how each scored. Gives none if the scaling is known already, or if
/// there are no classes to measure with. Throws if none fits.
std::map<std::string, std::string> fit_scaling(const EvalOptions& options, Index most,
                                               Progress& progress);

}  // namespace skerry
