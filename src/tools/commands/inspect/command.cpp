#include "tools/commands/inspect/command.h"

#include "tools/commands/compile/offload/offload.h"
#include "tools/commands/inspect/describe.h"

namespace skerry {

Report inspect(const FitOptions& options, Progress& progress) {
  if (options.target == nullptr) return describe_model(options);
  if (options.target->accelerator != nullptr) return inspect_offloaded(options, progress);
  return inspect_fit(options);
}

}  // namespace skerry
