#pragma once

#include "backends/gpu/driver/spares.h"
#include "backends/gpu/vulkan/context.h"

namespace skerry::gpu::vulkan {

/// A command buffer and its fence. It has a pool to itself, so threads record without a lock.
struct CommandBuffer {
  explicit CommandBuffer(const Context& context);

  Owned<VkCommandPool> pool;
  Owned<VkFence> fence;
  VkCommandBuffer handle = nullptr;
};

std::unique_ptr<Commands> record_commands(Context& context, Spares<CommandBuffer>& spares,
                                          std::vector<Dispatch> dispatches);

}  // namespace skerry::gpu::vulkan
