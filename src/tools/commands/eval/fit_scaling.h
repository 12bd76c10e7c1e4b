#pragma once

#include "tools/commands/eval/options.h"

namespace skerry {

/// Finds how a classifier expects its pixels to be scaled. It tries each common scaling on up to
/// `most` labelled images of `options.inputs`, reports their accuracies, and returns the flags of
/// the best. It returns none if the scaling is already known or the images have no classes. Throws
/// if no scaling fits.
std::map<std::string, std::string> fit_scaling(const EvalOptions& options, Index most,
                                               Progress& progress);

}  // namespace skerry
