#pragma once

#include "core/base/batch_source.h"
#include "core/base/progress.h"
#include "tools/data/vlab/config.h"

namespace skerry {

struct VlabSamples {
  std::shared_ptr<const BatchSource> train;
  std::shared_ptr<const BatchSource> test;  ///< May be null
};

/// The config's files, mapped, as batches of any size for `input` and then `truth`. The first axis
/// of each counts samples. Unless `classes` is 0, each label is checked to be below it.
VlabSamples open_vlab_samples(const VlabConfig& config, const ValueInfo& input,
                              const ValueInfo& truth, Index classes, Progress& progress);

}  // namespace skerry
