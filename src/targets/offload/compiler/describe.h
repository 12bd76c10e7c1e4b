#pragma once

#include "targets/offload/compiler/partition.h"
#include "targets/offload/compiler/split_plan.h"

namespace skerry::offload {

/// Sets the plan's stages and analysis. `binaries` has one for each offloaded part, or none if
/// quantization is off.
void describe(const Model& model, const Partition& split, std::span<const CompiledSubnet> binaries,
              SplitPlan& plan);

}  // namespace skerry::offload
