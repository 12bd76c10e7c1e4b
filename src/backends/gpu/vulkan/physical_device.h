#pragma once

#include "backends/gpu/vulkan/matrix_units.h"

namespace skerry::gpu::vulkan {

/// What Vulkan tells of a device before it is opened.
struct PhysicalDevice {
  explicit PhysicalDevice(VkPhysicalDevice handle);

  /// Opens it, with one queue and with the features that the kernels use.
  VkResult create_device(VkDevice& device) const;

  VkPhysicalDevice handle;
  DeviceInfo info = {Api::vulkan};
  std::string objection;  ///< If it is not empty, what follows may be missing
  std::string nvidia_uuid;

  VkPhysicalDeviceMemoryProperties memory = {};
  Index most_allocated_bytes = 0;  ///< At once
  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  double tick_seconds = 0;

  std::optional<MatrixUnits> matrix_units;
  bool pins_subgroup = false;  ///< Whether each pipeline must ask for `info.subgroup`
};

}  // namespace skerry::gpu::vulkan
