#pragma once

// What a firmware needs around the network: how pixels become its input, and what its classes are
// called. Both come from the model's metadata.

#include "skerry/model_info.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// None unless the metadata says how pixels are scaled, and an input takes images.
std::vector<PixelInput> pixel_inputs_of(const FirmwarePlan& plan, const ModelInfo& info);

/// The number of scores, if the plan's only output is a list of several. Else 0.
Index score_count(const FirmwarePlan& plan);

/// None if they are for another number of scores, as the commands then pass them over too.
Strings labels_of(const FirmwarePlan& plan, const ModelInfo& info);

}  // namespace skerry::cortex_m
