// The driver for Vulkan 1.2. Kernels get their operands as addresses in push constants, so there
// are no descriptors, and no limit on the size of a binding.

#include <algorithm>
#include <cstring>

#include "backends/gpu/vulkan/commands.h"
#include "backends/gpu/vulkan/shaderc.h"

namespace skerry::gpu {
namespace vulkan {
namespace {

struct BufferMemory final : Memory {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
};

/// Of the types whose bits are set in `allowed`. A driver lists the quicker types first.
std::uint32_t memory_type(const PhysicalDevice& device, std::uint32_t allowed,
                          Memory::Place place) {
  constexpr VkMemoryPropertyFlags mapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool is_host = place == Memory::Place::host;
  const VkMemoryPropertyFlags needed = is_host ? mapped : 0;
  const VkMemoryPropertyFlags wanted =
      is_host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (const VkMemoryPropertyFlags flags : {needed | wanted, needed}) {
    for (std::uint32_t i = 0; i < device.memory.memoryTypeCount; ++i) {
      if ((allowed >> i & 1) != 0 && (device.memory.memoryTypes[i].propertyFlags & flags) == flags)
        return i;
    }
  }
  fail("{} has no memory that both it and the CPU can reach; use the CPU", device.info.name);
}

class VulkanDriver final : public Driver {
 public:
  explicit VulkanDriver(PhysicalDevice physical) : context_(std::move(physical)) {}

  const DeviceInfo& info() const override { return context_.physical.info; }

  std::unique_ptr<Memory> allocate(Index bytes, Memory::Place place) override {
    require_own_process();
    constexpr Index alignment = 256;  // Which Vulkan does not promise
    const Loader& vk = context_.vk;
    const PhysicalDevice& physical = context_.physical;
    if (bytes + alignment > physical.most_allocated_bytes) fail_for_memory(info(), bytes);

    auto made = std::make_unique<BufferMemory>();
    made->buffer = context_.make(
        vk.CreateBuffer, vk.DestroyBuffer,
        {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
         .size = static_cast<VkDeviceSize>(bytes + alignment),
         .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
        bytes);
    VkMemoryRequirements needs;
    vk.GetBufferMemoryRequirements(context_.device(), made->buffer.get(), &needs);
    const std::uint32_t type = memory_type(physical, needs.memoryTypeBits, place);
    if (needs.size > physical.memory.memoryHeaps[physical.memory.memoryTypes[type].heapIndex].size)
      fail_for_memory(info(), bytes);
    const VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                             VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    made->memory =
        context_.make(vk.AllocateMemory, vk.FreeMemory,
                      {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type}, bytes);
    context_.check(
        vk.BindBufferMemory(context_.device(), made->buffer.get(), made->memory.get(), 0), bytes);

    const VkBufferDeviceAddressInfo query = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                             made->buffer.get()};
    const Address start = vk.GetBufferDeviceAddress(context_.device(), &query);
    const Address skipped = -start % alignment;
    made->address = start + skipped;
    if (place == Memory::Place::host) {
      void* mapped = nullptr;
      context_.check(
          vk.MapMemory(context_.device(), made->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), bytes);
      made->mapped = static_cast<std::byte*>(mapped) + skipped;
    }
    return made;
  }

  std::string compile(const std::string& source) override {
    require_own_process();
    return Shaderc::get().compile(source);
  }

  std::unique_ptr<Program> load(std::string_view binary) override {
    require_own_process();
    const Loader& vk = context_.vk;
    std::vector<std::uint32_t> words(binary.size() / 4);
    std::memcpy(words.data(), binary.data(), 4 * words.size());
    const auto module = context_.make(vk.CreateShaderModule, vk.DestroyShaderModule,
                                      {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = 4 * words.size(),
                                       .pCode = words.data()});
    VkComputePipelineCreateInfo create = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module.get(),
                  .pName = "main"},
        .layout = context_.layout()};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
        static_cast<std::uint32_t>(info().subgroup)};
    if (context_.physical.pins_subgroup) chain(create.stage, size);
    if (uses_matrix_units(words))
      create.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;

    VkPipeline handle = nullptr;
    context_.check(
        vk.CreateComputePipelines(context_.device(), nullptr, 1, &create, nullptr, &handle));
    auto pipeline = std::make_unique<Pipeline>();
    pipeline->handle = context_.own(handle, vk.DestroyPipeline);
    return pipeline;
  }

  std::unique_ptr<Commands> record(std::vector<Dispatch> dispatches) override {
    return record_commands(context_, buffers_, std::move(dispatches));
  }

 private:
  Context context_;
  Spares<CommandBuffer> buffers_;
};

std::vector<Candidate> find_devices() {
  const Loader& vk = Loader::get();
  require_own_process();
  const auto rank = [](const Candidate& candidate) {
    return std::pair(!candidate.objection.empty(), candidate.info.kind);
  };
  std::vector<Candidate> found;
  for (VkPhysicalDevice handle :
       listed(VkPhysicalDevice{}, vk.EnumeratePhysicalDevices, vk.instance)) {
    const PhysicalDevice device(handle);
    Candidate candidate = {device.info, device.objection,
                           [device] { return std::make_unique<VulkanDriver>(device); },
                           device.nvidia_uuid};
    const auto place = std::ranges::upper_bound(found, rank(candidate), {}, rank);
    found.insert(place, std::move(candidate));
  }
  require(!found.empty(), "Vulkan finds no device; {}", driver_advice);
  return found;
}

}  // namespace
}  // namespace vulkan

std::vector<Candidate> vulkan_candidates() {
  try {
    return vulkan::find_devices();
  } catch (const Error& error) {
    return {{{Api::vulkan}, error.what()}};
  }
}

}  // namespace skerry::gpu
