#pragma once

#include "quantize/judge/judge.h"

namespace skerry::quantization {

/// Whether `errors` meet the goal of `Bits::mixed`.
bool meets_goal(const Errors& errors, const Settings& settings);

/// For a model that misses its goal in 8 bits: few steps whose widening meets it, found by taking
/// those that do the most damage alone first. `trial` measures a choice. Throws if even all of
/// them do not.
std::vector<int> steps_to_widen(const Settings& settings, const std::vector<double>& own_damages,
                                FunctionRef<Errors(std::span<const int>)> trial);

}  // namespace skerry::quantization
