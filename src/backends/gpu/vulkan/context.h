#pragma once

#include <mutex>

#include "backends/gpu/driver/failures.h"
#include "backends/gpu/vulkan/physical_device.h"

namespace skerry::gpu::vulkan {

/// A handle whose object is destroyed with its last copy.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// An open device, with its one queue.
class Context {
 public:
  explicit Context(PhysicalDevice described);

  /// Throws unless `result` is a success. `bytes` were asked for, if this was an allocation.
  void check(VkResult result, Index bytes = 0) const;

  /// Calls one of Vulkan's functions that create an object.
  template <class Info, class Handle, class Destroy>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                        Handle*),
                     Destroy destroy, const std::type_identity_t<Info>& info,
                     Index bytes = 0) const {
    Handle handle = nullptr;
    check(create(device(), &info, nullptr, &handle), bytes);
    return own(handle, destroy);
  }

  template <class Handle, class Destroy>
  Owned<Handle> own(Handle handle, Destroy destroy) const {
    return {handle, [this, destroy](Handle owned) {
              if (!is_forked_child()) destroy(device(), owned, nullptr);
            }};
  }

  VkDevice device() const { return device_.get(); }

  /// That of every pipeline: push constants, and nothing else.
  VkPipelineLayout layout() const { return layout_.get(); }

  /// Submits the buffer, and waits until it has run.
  void run(VkCommandBuffer buffer, VkFence fence);

  const Loader& vk = Loader::get();
  const PhysicalDevice physical;

 private:
  Owned<VkDevice> device_;
  Owned<VkPipelineLayout> layout_;
  VkQueue queue_ = nullptr;
  std::mutex queue_mutex_;
};

struct Pipeline final : Program {
  Owned<VkPipeline> handle;
};

}  // namespace skerry::gpu::vulkan
