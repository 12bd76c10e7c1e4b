#include "backends/gpu/vulkan/context.h"

#include <chrono>

namespace skerry::gpu::vulkan {
namespace {

/// A thread that sleeps on a fence wakes later than a small model takes, so it first polls this
/// long. A software driver needs the core for the kernels.
constexpr std::chrono::milliseconds polling_time(20);

}  // namespace

Context::Context(PhysicalDevice described) : physical(std::move(described)) {
  require_own_process();
  VkDevice created = nullptr;
  check(physical.create_device(created));
  device_ = {created, [this](VkDevice owned) {
               if (!is_forked_child()) vk.DestroyDevice(owned, nullptr);
             }};
  vk.GetDeviceQueue(device(), physical.queue_family, 0, &queue_);
  const VkPushConstantRange arguments = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                         static_cast<std::uint32_t>(physical.info.argument_bytes)};
  layout_ = make(vk.CreatePipelineLayout, vk.DestroyPipelineLayout,
                 {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                  .pushConstantRangeCount = 1,
                  .pPushConstantRanges = &arguments});
}

void Context::check(VkResult result, Index bytes) const {
  switch (result) {
    case VK_SUCCESS: return;
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS: fail_for_memory(physical.info, bytes);
    case VK_ERROR_DEVICE_LOST: fail_for_lost_device(physical.info, name_of(result));
    default:
      fail("the Vulkan driver of {} failed ({}); update it, or use the CPU", physical.info.name,
           name_of(result));
  }
}

void Context::run(VkCommandBuffer buffer, VkFence fence) {
  require_own_process();
  const VkSubmitInfo submit = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffer};
  {
    const std::scoped_lock lock(queue_mutex_);
    check(vk.QueueSubmit(queue_, 1, &submit, fence));
  }
  VkResult status = VK_NOT_READY;
  if (physical.info.kind != DeviceInfo::Kind::software) {
    const auto end = std::chrono::steady_clock::now() + polling_time;
    while (status == VK_NOT_READY && std::chrono::steady_clock::now() < end)
      status = vk.GetFenceStatus(device(), fence);
  }
  while (status == VK_NOT_READY || status == VK_TIMEOUT)
    status = vk.WaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX);
  check(status);
  check(vk.ResetFences(device(), 1, &fence));
}

}  // namespace skerry::gpu::vulkan
