#pragma once

#include "core/base/progress.h"
#include "train/model/weights.h"

namespace skerry::training {

/// `--only` and `--freeze`. A name is a weight's, a node's or its module's, a pattern, or a part
/// between dots or slashes.
struct WeightFlags {
  Strings only;
  Strings freeze;
};

/// Gives the weights that `only` names, or all learned ones if it is empty, without those that
/// `freeze` names. It also gives the running statistics of each BatchNorm that is to use the
/// batch's statistics. Throws if a name matches nothing, or if the flags leave undecided a weight
/// that cannot be trained or that may be a fixed table.
std::vector<Weight> choose_weights(const Outline& outline, const std::vector<Weight>& weights,
                                   const WeightFlags& flags, Progress& progress);

/// Whether `flags` could have selected exactly `trained`, under any rule for what counts as a
/// weight.
bool could_choose(const Outline& outline, const std::vector<Weight>& weights,
                  const WeightFlags& flags, const Strings& trained);

}  // namespace skerry::training
