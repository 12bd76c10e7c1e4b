#pragma once

#include "quantize/judge/judge.h"
#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// What quantizing by `recipe` does. `errors` are of its graph on all samples. `own_damages` may be
/// empty.
Findings examine(const Job& job, const Recipe& recipe, const Observations& seen,
                 const Errors& errors, const std::vector<double>& own_damages);

}  // namespace skerry::quantization
