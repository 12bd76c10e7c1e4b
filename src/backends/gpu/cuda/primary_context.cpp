#include "backends/gpu/cuda/primary_context.h"

#include <algorithm>
#include <array>

namespace skerry::gpu::cuda {

Context::Context(DeviceHandle device, DeviceInfo described)
    : info(std::move(described)), device_(device) {
  require_own_process();
  check(cu.DevicePrimaryCtxRetain(&handle_, device));
}

Context::~Context() {
  if (!is_forked_child()) cu.DevicePrimaryCtxRelease(device_);
}

Context::Scope::Scope(const Context& context) : cu_(context.cu) {
  require_own_process();
  context.check(cu_.CtxPushCurrent(context.handle_));
}

Context::Scope::~Scope() {
  ContextHandle left = nullptr;
  cu_.CtxPopCurrent(&left);
}

void Context::check(Result result, Index bytes) const {
  if (result == 0) return;
  constexpr Result out_of_memory = 2;
  constexpr Result device_unavailable = 46;
  // A fault of the memory, a watchdog's timeout, and the traps of a kernel. A context stays dead.
  constexpr std::array fatal = {214, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 999};
  if (result == out_of_memory) fail_for_memory(info, bytes);
  if (std::ranges::count(fatal, result) > 0) fail_for_lost_device(info, cu.name_of(result));
  require(result != device_unavailable,
          "{} is reserved by another process; wait for that to end, or choose another GPU with "
          "CUDA_VISIBLE_DEVICES",
          info.name);
  fail("the CUDA driver of {} failed ({}); update it, or use Vulkan or the CPU", info.name,
       cu.name_of(result));
}

void Context::release(FunctionRef<void()> destroy) const {
  if (is_forked_child() || cu.CtxPushCurrent(handle_) != 0) return;
  destroy();
  ContextHandle left = nullptr;
  cu.CtxPopCurrent(&left);
}

}  // namespace skerry::gpu::cuda
