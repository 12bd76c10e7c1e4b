#include "backends/gpu/vulkan/matrix_units.h"

#include <algorithm>

#include "backends/gpu/vulkan/shaderc.h"

namespace skerry::gpu::vulkan {
namespace {

// Debian 12's headers are older than VK_KHR_cooperative_matrix. Its enumerations have the values of
// NVIDIA's extension.
constexpr auto khr_features_type = static_cast<VkStructureType>(1000506000);
constexpr auto khr_properties_type = static_cast<VkStructureType>(1000506001);

struct KhrMatrixProperties {
  VkStructureType sType;
  void* pNext;
  std::uint32_t MSize, NSize, KSize;
  VkComponentTypeNV AType, BType, CType, DType;
  VkBool32 saturatingAccumulation;
  VkScopeNV scope;
};

/// Of the tiles with factors of fp16 and sums of float32, the largest up to 16 on each side.
template <class Properties>
std::optional<MatrixTile> best_tile(VkPhysicalDevice device, const char* function,
                                    VkStructureType type) {
  using List = VkResult (*)(VkPhysicalDevice, std::uint32_t*, Properties*);
  const auto list = Loader::get().find<List>(function);
  if (list == nullptr) return std::nullopt;
  std::optional<MatrixTile> best;
  for (const Properties& offer : listed(Properties{type}, list, device)) {
    if (offer.AType != VK_COMPONENT_TYPE_FLOAT16_NV || offer.BType != offer.AType ||
        offer.CType != VK_COMPONENT_TYPE_FLOAT32_NV || offer.DType != offer.CType ||
        offer.scope != VK_SCOPE_SUBGROUP_NV ||
        std::max({offer.MSize, offer.NSize, offer.KSize}) > 16) {
      continue;
    }
    const MatrixTile tile = {static_cast<int>(offer.MSize), static_cast<int>(offer.NSize),
                             static_cast<int>(offer.KSize)};
    if (!best || tile.rows * tile.columns * tile.depth > best->rows * best->columns * best->depth)
      best = tile;
  }
  return best;
}

}  // namespace

std::optional<MatrixUnits> find_matrix_units(VkPhysicalDevice device,
                                             const std::vector<std::string>& extensions) {
  const auto is_usable = [&](const MatrixUnits& units, std::string_view in_glsl) {
    if (std::ranges::count(extensions, units.extension) == 0) return false;
    MatrixFeatures matrices = {units.features_type};
    VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &matrices};
    Loader::get().GetPhysicalDeviceFeatures2(device, &features);
    return matrices.cooperativeMatrix == VK_TRUE && Shaderc::get().knows(in_glsl);
  };
  MatrixUnits units = {{}, "VK_KHR_cooperative_matrix", khr_features_type, "MATRIX_KHR"};
  std::optional<MatrixTile> tile;
  if (is_usable(units, "GL_KHR_cooperative_matrix")) {
    tile = best_tile<KhrMatrixProperties>(
        device, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", khr_properties_type);
  } else {
    units = {{},
             VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME,
             VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV,
             "MATRIX_NV"};
    if (!is_usable(units, "GL_NV_cooperative_matrix")) return std::nullopt;
    tile = best_tile<VkCooperativeMatrixPropertiesNV>(
        device, "vkGetPhysicalDeviceCooperativeMatrixPropertiesNV",
        VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_NV);
  }
  if (!tile) return std::nullopt;
  units.tile = *tile;
  return units;
}

bool uses_matrix_units(std::span<const std::uint32_t> words) {
  // The capabilities follow a header of five words, as instructions of two words each.
  constexpr std::uint32_t op_capability = 2 << 16 | 17;
  constexpr std::uint32_t matrix_nv = 5357;
  constexpr std::uint32_t matrix_khr = 6022;
  for (std::size_t i = 5; i + 1 < words.size() && words[i] == op_capability; i += 2) {
    if (words[i + 1] == matrix_nv || words[i + 1] == matrix_khr) return true;
  }
  return false;
}

}  // namespace skerry::gpu::vulkan
