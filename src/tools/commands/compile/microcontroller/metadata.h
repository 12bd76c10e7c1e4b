#pragma once

// A firmware needs to know how pixels become its input and what its classes are called. This reads
// both from the model's metadata.

#include "skerry/model_info.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// Sets the plan's `pixel_inputs` and `labels`. There are no pixel inputs unless the metadata says
/// how pixels are scaled. Labels for another number of scores are left out, as the commands ignore
/// them.
void read_metadata(const ModelInfo& info, FirmwarePlan& plan);

/// The number of class scores, or 0 unless the plan's only output is a list of several floats.
Index score_count(const FirmwarePlan& plan);

}  // namespace skerry::cortex_m
