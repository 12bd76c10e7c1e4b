#include "tools/commands/backends/command.h"

#include "core/platform/cpu.h"

namespace skerry {

BackendsResult backends() {
  BackendStatus cpu = {.name = "cpu", .device = cpu_name(), .usable = true};
  if (has_bf16(default_isa())) cpu.precisions = {Precision::bf16};
  BackendsResult result = {list_gpus()};
  result.backends.insert(result.backends.begin(), cpu);
  return result;
}

}  // namespace skerry
