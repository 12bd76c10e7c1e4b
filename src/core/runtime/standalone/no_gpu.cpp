// What skerry::core links in place of the GPU back end.

#include "core/backend/devices.h"
#include "core/base/error.h"

namespace skerry {

std::vector<BackendStatus> list_gpus() { return {}; }

BackendStatus status_of(const Backend& device) { return {std::string(device.name()), "", true}; }

std::shared_ptr<const Backend> open_device(std::string_view choice, Precision /*precision*/) {
  require(choice == "cpu" || choice == "auto",
          "skerry::core runs only on the CPU, not on '{}'; link skerry::skerry to use a GPU",
          choice);
  return nullptr;
}

}  // namespace skerry
