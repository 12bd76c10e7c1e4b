#include "backends/gpu/vulkan/loader.h"

#include "core/base/error.h"
#include "core/platform/loader/shared_library.h"

namespace skerry::gpu::vulkan {
namespace {

Loader start_vulkan() {
  const auto library = SharedLibrary::first_of(
      {"libvulkan.so.1"}, "install Vulkan's loader, which is libvulkan1 on Debian and Ubuntu");
  Loader vk;
  library.bind(vk.GetInstanceProcAddr, "vkGetInstanceProcAddr");

  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Skerry",
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo create = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
  const VkResult result =
      vk.find<PFN_vkCreateInstance>("vkCreateInstance")(&create, nullptr, &vk.instance);
  require(result == VK_SUCCESS, "Vulkan does not start ({}); {}", name_of(result), driver_advice);

#define SKERRY_FIND(name)                      \
  vk.name = vk.find<PFN_vk##name>("vk" #name); \
  require(vk.name != nullptr, "Vulkan's loader is older than version 1.2; update it");
  SKERRY_VULKAN_FUNCTIONS(SKERRY_FIND)
#undef SKERRY_FIND
  return vk;
}

}  // namespace

const Loader& Loader::get() {
  static const Loader loader = start_vulkan();
  return loader;
}

std::string name_of(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "VK_ERROR_OUT_OF_HOST_MEMORY";
    case VK_ERROR_INITIALIZATION_FAILED: return "VK_ERROR_INITIALIZATION_FAILED";
    case VK_ERROR_DEVICE_LOST: return "VK_ERROR_DEVICE_LOST";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "VK_ERROR_INCOMPATIBLE_DRIVER";
    default: return format("VkResult {}", static_cast<int>(result));
  }
}

}  // namespace skerry::gpu::vulkan
