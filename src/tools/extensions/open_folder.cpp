#include "core/runtime/loaded_model.h"
#include "tools/commands/common/command_model.h"

namespace skerry {

std::shared_ptr<const Runnable> open_folder(const std::filesystem::path& folder,
                                            const EngineOptions& options) {
  return open_model(folder, options);
}

}  // namespace skerry
