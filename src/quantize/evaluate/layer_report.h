#pragma once

#include "quantize/evaluate/evaluator.h"
#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// Builds the report for `recipe`, by comparing each step's result with the float model's on some
/// samples. `errors` are those of its outputs on all samples. `sensitivities` has an entry for each
/// step, or is empty.
Findings make_findings(const Job& job, const Recipe& recipe, const ModelErrors& errors,
                       const std::vector<double>& sensitivities);

}  // namespace skerry::quantization
