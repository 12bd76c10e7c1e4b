#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string>
#include <vector>

namespace skerry::gpu::vulkan {

#define SKERRY_VULKAN_FUNCTIONS(X)          \
  X(AllocateCommandBuffers)                 \
  X(AllocateMemory)                         \
  X(BeginCommandBuffer)                     \
  X(BindBufferMemory)                       \
  X(CmdBindPipeline)                        \
  X(CmdDispatch)                            \
  X(CmdPipelineBarrier)                     \
  X(CmdPushConstants)                       \
  X(CmdResetQueryPool)                      \
  X(CmdWriteTimestamp)                      \
  X(CreateBuffer)                           \
  X(CreateCommandPool)                      \
  X(CreateComputePipelines)                 \
  X(CreateDevice)                           \
  X(CreateFence)                            \
  X(CreatePipelineLayout)                   \
  X(CreateQueryPool)                        \
  X(CreateShaderModule)                     \
  X(DestroyBuffer)                          \
  X(DestroyCommandPool)                     \
  X(DestroyDevice)                          \
  X(DestroyFence)                           \
  X(DestroyPipeline)                        \
  X(DestroyPipelineLayout)                  \
  X(DestroyQueryPool)                       \
  X(DestroyShaderModule)                    \
  X(EndCommandBuffer)                       \
  X(EnumerateDeviceExtensionProperties)     \
  X(EnumeratePhysicalDevices)               \
  X(FreeMemory)                             \
  X(GetBufferDeviceAddress)                 \
  X(GetBufferMemoryRequirements)            \
  X(GetDeviceQueue)                         \
  X(GetFenceStatus)                         \
  X(GetPhysicalDeviceFeatures2)             \
  X(GetPhysicalDeviceMemoryProperties)      \
  X(GetPhysicalDeviceProperties)            \
  X(GetPhysicalDeviceProperties2)           \
  X(GetPhysicalDeviceQueueFamilyProperties) \
  X(GetQueryPoolResults)                    \
  X(MapMemory)                              \
  X(QueueSubmit)                            \
  X(ResetCommandPool)                       \
  X(ResetFences)                            \
  X(WaitForFences)

/// The process's Vulkan instance, with its functions. It lasts as long as the process.
struct Loader {
  /// Throws, with the way out, if the machine has no Vulkan.
  static const Loader& get();

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(GetInstanceProcAddr(instance, name));
  }

  VkInstance instance = nullptr;
  PFN_vkGetInstanceProcAddr GetInstanceProcAddr = nullptr;
#define SKERRY_DECLARE(name) PFN_vk##name name = nullptr;
  SKERRY_VULKAN_FUNCTIONS(SKERRY_DECLARE)
#undef SKERRY_DECLARE
};

inline constexpr std::string_view driver_advice =
    "install the GPU's Vulkan driver, which is mesa-vulkan-drivers on Debian for AMD and Intel";

/// Such as "VK_ERROR_DEVICE_LOST".
std::string name_of(VkResult result);

/// What a function of Vulkan lists when it is called twice: for the count, and then for the items.
template <class Item, class Function, class... Args>
std::vector<Item> listed(Item blank, Function function, Args... args) {
  std::uint32_t count = 0;
  function(args..., &count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) function(args..., &count, items.data());
  items.resize(count);
  return items;
}

/// Puts `link` into the chain of structures that starts at `head`.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

}  // namespace skerry::gpu::vulkan
