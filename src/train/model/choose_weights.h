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

/// Those of `weights` that `only` names, or all learned ones if it is empty, less those that
/// `freeze` names. With them come the running statistics of each BatchNorm that is to use the
/// batch's. Throws if a name names nothing, or if the flags leave a weight open that cannot be
/// trained or may be a fixed table.
std::vector<Weight> choose_weights(const Outline& outline, const std::vector<Weight>& weights,
                                   const WeightFlags& flags, Progress& progress);

/// Whether `flags` could have led to training just `trained`, whatever was then taken for a weight.
bool could_choose(const Outline& outline, const std::vector<Weight>& weights,
                  const WeightFlags& flags, const Strings& trained);

}  // namespace skerry::training
