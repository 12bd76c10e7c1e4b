#pragma once

#include "core/base/function_ref.h"
#include "core/graph/graph.h"
#include "targets/cortex_m/compiler/emit/footprint.h"
#include "targets/cortex_m/compiler/plan/schedule.h"
#include "targets/target.h"

namespace skerry::cortex_m {

struct CompiledFirmware {
  std::vector<UnsupportedNode> refusals;  ///< If there are any, nothing else is set
  FirmwarePlan plan;
  Arena arena;
  Footprint size;
  Index dead_channels = 0;
  Index extra_macs = 0;   ///< Multiply-adds that bands compute twice
  std::string shortfall;  ///< Says which budget is exceeded and what to do; else empty

  /// The step at which the arena is fullest, or -1 if there are no steps.
  int peak() const;
};

/// The model's inputs have fixed shapes in its `info`. `name` must be an identifier.
///
/// `annotate` adds the plan's pixel inputs and labels, which count toward the flash that it takes.
CompiledFirmware compile(Model model, const Target& target, const std::string& name,
                         const Budget& budget, FunctionRef<void(FirmwarePlan&)> annotate);

}  // namespace skerry::cortex_m
