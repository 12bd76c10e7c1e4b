#include "backends/gpu/driver/failures.h"

#include <atomic>

#include "core/base/text.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {
namespace {

constinit std::atomic<int> owner = 0;  // The process that first used a driver
constinit std::atomic<bool> forked = false;

// This spares each launch the system call that gives the process's id.
[[maybe_unused]] const bool watches_forks =
    on_fork([] {}, [] { forked = owner != 0 && owner != process_id(); });

}  // namespace

void fail_for_memory(const DeviceInfo& device, Index bytes) {
  fail("{} is out of memory{}; use a smaller batch, end other programs on it, or use the CPU",
       device.name,
       bytes == 0 ? ""
                  : format(": it has {} in all, and cannot give {} more",
                           byte_text(device.memory_bytes), byte_text(bytes)));
}

void fail_for_lost_device(const DeviceInfo& device, std::string_view cause) {
  fail(
      "{} was lost ({}), and this process cannot use it again; start the program anew, and if "
      "that recurs, update the GPU's driver or use the CPU",
      device.name, cause);
}

bool is_forked_child() { return forked; }

void require_own_process() {
  require(!forked, "{}", forked_child_objection);
  if (owner == 0) owner = process_id();
}

}  // namespace skerry::gpu
