#pragma once

// The search for `--bits mixed`, which widens few layers to 16 bits to meet the user's goal. It
// sorts the steps by sensitivity, bisects for the shortest sufficient prefix, and then tries some
// of those steps in 8 bits again. The result need not be the smallest set.

#include "quantize/evaluate/evaluator.h"

namespace skerry::quantization {

/// Whether `errors` meet the goal of `Bits::mixed`.
bool meets_goal(const ModelErrors& errors, const QuantizerConfig& settings);

/// The steps to widen in a model that misses its goal in 8 bits. `trial` evaluates a choice of
/// steps. Throws if even all of them are not enough.
std::vector<int> search_mixed_precision(const QuantizerConfig& settings,
                                        const std::vector<double>& sensitivities,
                                        FunctionRef<ModelErrors(std::span<const int>)> trial);

}  // namespace skerry::quantization
