#pragma once

// Vulkan reaches matrix units through one of two extensions for "cooperative matrices".

#include "backends/gpu/driver/driver.h"
#include "backends/gpu/vulkan/loader.h"

namespace skerry::gpu::vulkan {

/// What switches either extension on. Only `sType` tells them apart.
using MatrixFeatures = VkPhysicalDeviceCooperativeMatrixFeaturesNV;

struct MatrixUnits {
  MatrixTile tile;  ///< For factors of fp16
  const char* extension;
  VkStructureType features_type;
  std::string_view macro;  ///< For kernels/language
};

/// Those that both the device and the compiler can use, if any.
std::optional<MatrixUnits> find_matrix_units(VkPhysicalDevice device,
                                             const std::vector<std::string>& extensions);

/// Whether a module of SPIR-V uses them.
bool uses_matrix_units(std::span<const std::uint32_t> words);

}  // namespace skerry::gpu::vulkan
