#include "backends/gpu/vulkan/physical_device.h"

#include <algorithm>

#include "backends/gpu/vulkan/shaderc.h"
#include "core/base/text.h"

namespace skerry::gpu::vulkan {
namespace {

constexpr std::uint32_t nvidia_vendor = 0x10de;
constexpr std::uint32_t intel_vendor = 0x8086;

/// The answers to Vulkan's two queries. Those of an extension that the device lacks stay zero.
struct Report {
  explicit Report(VkPhysicalDevice device) {
    const Loader& vk = Loader::get();
    for (const auto& extension :
         listed(VkExtensionProperties{}, vk.EnumerateDeviceExtensionProperties, device, nullptr)) {
      extensions.emplace_back(extension.extensionName);
    }
    chain(properties, properties11);
    chain(properties, properties12);
    chain(features, features11);
    chain(features, features12);
    if (has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
      chain(properties, sizes);
      chain(features, size_control);
    }
    if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(properties, nvidia_cores);
    if (has(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) chain(properties, amd_cores);
    vk.GetPhysicalDeviceProperties2(device, &properties);
    vk.GetPhysicalDeviceFeatures2(device, &features);
  }
  Report(const Report&) = delete;

  bool has(std::string_view name) const { return std::ranges::count(extensions, name) > 0; }

  std::vector<std::string> extensions;
#define SKERRY_TYPE(name) {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name}
  VkPhysicalDeviceProperties2 properties = SKERRY_TYPE(PROPERTIES_2);
  VkPhysicalDeviceVulkan11Properties properties11 = SKERRY_TYPE(VULKAN_1_1_PROPERTIES);
  VkPhysicalDeviceVulkan12Properties properties12 = SKERRY_TYPE(VULKAN_1_2_PROPERTIES);
  VkPhysicalDeviceSubgroupSizeControlProperties sizes =
      SKERRY_TYPE(SUBGROUP_SIZE_CONTROL_PROPERTIES);
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia_cores =
      SKERRY_TYPE(SHADER_SM_BUILTINS_PROPERTIES_NV);
  VkPhysicalDeviceShaderCorePropertiesAMD amd_cores = SKERRY_TYPE(SHADER_CORE_PROPERTIES_AMD);
  VkPhysicalDeviceFeatures2 features = SKERRY_TYPE(FEATURES_2);
  VkPhysicalDeviceVulkan11Features features11 = SKERRY_TYPE(VULKAN_1_1_FEATURES);
  VkPhysicalDeviceVulkan12Features features12 = SKERRY_TYPE(VULKAN_1_2_FEATURES);
  VkPhysicalDeviceSubgroupSizeControlFeatures size_control =
      SKERRY_TYPE(SUBGROUP_SIZE_CONTROL_FEATURES);
#undef SKERRY_TYPE
};

/// What the kernels need and the device does not have.
std::vector<std::string> missing_features(const Report& report) {
  const VkPhysicalDeviceLimits& limits = report.properties.properties.limits;
  const std::pair<bool, const char*> needs[] = {
      {report.features12.bufferDeviceAddress, "buffer device addresses"},
      {report.features.features.shaderInt64, "64-bit integers"},
      {report.features12.storageBuffer8BitAccess, "8-bit storage"},
      {report.features11.storageBuffer16BitAccess, "16-bit storage"},
      {(report.properties11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0,
       "subgroup shuffles"},
      {std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= 256,
       "blocks of 256 threads"},
      {limits.maxComputeSharedMemorySize >= 32768, "32 kB of shared memory"}};
  std::vector<std::string> missing;
  for (const auto& [is_met, name] : needs) {
    if (!is_met) missing.emplace_back(name);
  }
  return missing;
}

DeviceInfo::Kind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return DeviceInfo::Kind::software;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? DeviceInfo::Kind::discrete
                                                      : DeviceInfo::Kind::integrated;
}

int compute_units(const Report& report, DeviceInfo::Kind kind) {
  const VkPhysicalDeviceShaderCorePropertiesAMD& amd = report.amd_cores;
  const std::uint32_t told =
      report.nvidia_cores.shaderSMCount +
      amd.shaderEngineCount * amd.shaderArraysPerEngineCount * amd.computeUnitsPerShaderArray;
  if (told > 0) return static_cast<int>(told);
  // Not the machine's cores for a software driver: the order of a sum may follow from this count.
  return kind == DeviceInfo::Kind::discrete ? 32 : kind == DeviceInfo::Kind::integrated ? 8 : 4;
}

/// Intel's driver names a size of 32, but may run a kernel 8 threads at a time.
int least_subgroup(const Report& report) {
  if (report.sizes.minSubgroupSize > 0) return static_cast<int>(report.sizes.minSubgroupSize);
  return report.properties.properties.vendorID == intel_vendor
             ? 8
             : static_cast<int>(report.properties11.subgroupSize);
}

/// Matrix units need full subgroups of a known size.
void add_matrix_units(PhysicalDevice& device, const Report& report) {
  const VkPhysicalDeviceSubgroupSizeControlProperties& sizes = report.sizes;
  const bool varies = sizes.minSubgroupSize != sizes.maxSubgroupSize;
  const std::uint32_t size = std::clamp(32u, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  const std::uint64_t most_threads = std::uint64_t{size} * sizes.maxComputeWorkgroupSubgroups;
  const bool can_pin = report.size_control.subgroupSizeControl && most_threads >= 256 &&
                       (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  if (!report.features12.shaderFloat16 || !report.features12.vulkanMemoryModel ||
      !report.size_control.computeFullSubgroups || (varies && !can_pin)) {
    return;
  }
  device.matrix_units = find_matrix_units(device.handle, report.extensions);
  if (!device.matrix_units) return;
  DeviceInfo& info = device.info;
  info.fp16_tile = device.matrix_units->tile;
  info.features += format("#define {}\n", device.matrix_units->macro);
  info.subgroup = static_cast<int>(size);
  device.pins_subgroup = varies;
  if (varies) info.max_threads = std::min<std::uint64_t>(info.max_threads, most_threads);
}

/// Prefers a queue that draws nothing, since a desktop keeps the other busy.
void choose_queue(PhysicalDevice& device) {
  const auto families = listed(VkQueueFamilyProperties{},
                               Loader::get().GetPhysicalDeviceQueueFamilyProperties, device.handle);
  const auto best = std::ranges::max_element(families, {}, [](const auto& family) {
    return std::tuple((family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                      family.timestampValidBits > 0,
                      (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  });
  device.queue_family = best - families.begin();
  device.timestamp_bits = best->timestampValidBits;
}

}  // namespace

PhysicalDevice::PhysicalDevice(VkPhysicalDevice handle) : handle(handle) {
  const Loader& vk = Loader::get();
  VkPhysicalDeviceProperties basics;
  vk.GetPhysicalDeviceProperties(handle, &basics);
  info.name = basics.deviceName;
  info.kind = kind_of(basics.deviceType);
  vk.GetPhysicalDeviceMemoryProperties(handle, &memory);
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      info.memory_bytes = std::max(info.memory_bytes, static_cast<Index>(heap.size));
  }
  const auto lacks = [&](const std::string& what) {
    objection = format("it lacks {}; a newer driver may add that", what);
  };
  if (basics.apiVersion < VK_API_VERSION_1_2) {
    lacks("Vulkan 1.2");
    return;
  }
  const Report report(handle);
  if (const std::vector<std::string> missing = missing_features(report); !missing.empty()) {
    lacks(join(missing));
    return;
  }
  try {
    info.identity =
        format("vulkan {} {:x} {:x} {:x} {} {}", info.name, basics.vendorID, basics.deviceID,
               basics.driverVersion, report.properties12.driverInfo, Shaderc::get().fingerprint);
  } catch (const Error& error) {
    objection = error.what();
    return;
  }
  if (basics.vendorID == nvidia_vendor)
    nvidia_uuid.assign(std::begin(report.properties11.deviceUUID),
                       std::end(report.properties11.deviceUUID));

  const VkPhysicalDeviceLimits& limits = basics.limits;
  info.compute_units = compute_units(report, info.kind);
  info.max_threads = static_cast<int>(
      std::min({limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0], 1024u}));
  info.shared_bytes = limits.maxComputeSharedMemorySize;
  info.argument_bytes = static_cast<int>(std::min(limits.maxPushConstantsSize, 256u));
  info.subgroup = least_subgroup(report);
  if (report.properties12.shaderSignedZeroInfNanPreserveFloat32)
    info.features += "#define KEEPS_NAN\n";
  most_allocated_bytes = static_cast<Index>(
      std::min<VkDeviceSize>(report.properties11.maxMemoryAllocationSize, INT64_MAX));
  tick_seconds = limits.timestampPeriod * 1e-9;
  choose_queue(*this);
  add_matrix_units(*this, report);
}

VkResult PhysicalDevice::create_device(VkDevice& device) const {
  const Report report(handle);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkPhysicalDeviceFeatures features = {.shaderInt64 = VK_TRUE,
                                             .shaderInt16 = report.features.features.shaderInt16};
  VkPhysicalDeviceVulkan11Features features11 = {.sType = report.features11.sType,
                                                 .storageBuffer16BitAccess = VK_TRUE};
  VkPhysicalDeviceVulkan12Features features12 = {
      .sType = report.features12.sType,
      .storageBuffer8BitAccess = VK_TRUE,
      .shaderFloat16 = report.features12.shaderFloat16,
      .shaderInt8 = report.features12.shaderInt8,
      .shaderSubgroupExtendedTypes = report.features12.shaderSubgroupExtendedTypes,
      .bufferDeviceAddress = VK_TRUE};
  VkDeviceCreateInfo create = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .pEnabledFeatures = &features};
  chain(create, features11);
  chain(create, features12);

  VkPhysicalDeviceSubgroupSizeControlFeatures size_control = report.size_control;
  MatrixFeatures matrices = {.cooperativeMatrix = VK_TRUE};
  std::vector<const char*> extensions;
  if (matrix_units) {
    features12.vulkanMemoryModel = VK_TRUE;
    features12.vulkanMemoryModelDeviceScope = report.features12.vulkanMemoryModelDeviceScope;
    matrices.sType = matrix_units->features_type;
    chain(create, size_control);
    chain(create, matrices);
    extensions = {VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, matrix_units->extension};
  }
  create.enabledExtensionCount = extensions.size();
  create.ppEnabledExtensionNames = extensions.data();
  return Loader::get().CreateDevice(handle, &create, nullptr, &device);
}

}  // namespace skerry::gpu::vulkan
