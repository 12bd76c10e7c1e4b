// Records dispatches into a command buffer.
//
// A barrier of Vulkan waits for all that precedes it, not for chosen dispatches. So they are sorted
// by their depth, which is the longest chain that each waits for, with one barrier between depths.

#include "backends/gpu/vulkan/commands.h"

#include <algorithm>
#include <utility>

namespace skerry::gpu::vulkan {
namespace {

std::vector<std::vector<const Dispatch*>> by_depth(const std::vector<Dispatch>& dispatches) {
  std::vector<std::vector<const Dispatch*>> levels;
  std::vector<std::size_t> depths;
  for (const Dispatch& dispatch : dispatches) {
    std::size_t depth = 0;
    for (const int earlier : dispatch.after) depth = std::max(depth, depths[earlier] + 1);
    depths.push_back(depth);
    if (depth == levels.size()) levels.emplace_back();
    levels[depth].push_back(&dispatch);
  }
  return levels;
}

/// Fills a command buffer anew.
class Recorder {
 public:
  Recorder(const Context& context, const CommandBuffer& buffer)
      : context_(context), vk_(context.vk), buffer_(buffer.handle) {
    context.check(vk_.ResetCommandPool(context.device(), buffer.pool.get(), 0));
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    context.check(vk_.BeginCommandBuffer(buffer_, &begin));
  }

  void dispatch(const Dispatch& dispatch) const {
    vk_.CmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE,
                        static_cast<const Pipeline*>(dispatch.program)->handle.get());
    vk_.CmdPushConstants(buffer_, context_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         std::span(dispatch.arguments).size_bytes(), dispatch.arguments.data());
    vk_.CmdDispatch(buffer_, dispatch.blocks_x, dispatch.blocks_y, 1);
  }

  void barrier(VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
               VkAccessFlags access = VK_ACCESS_SHADER_READ_BIT |
                                      VK_ACCESS_SHADER_WRITE_BIT) const {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                     VK_ACCESS_SHADER_WRITE_BIT, access};
    vk_.CmdPipelineBarrier(buffer_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, stage, 0, 1, &barrier, 0,
                           nullptr, 0, nullptr);
  }

  /// A submission sees all earlier writes by itself, but the host needs this barrier.
  void finish() const {
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    context_.check(vk_.EndCommandBuffer(buffer_));
  }

 private:
  const Context& context_;
  const Loader& vk_;
  VkCommandBuffer buffer_;
};

class RecordedBuffer final : public Commands {
 public:
  RecordedBuffer(Context& context, Spares<CommandBuffer>& spares, std::vector<Dispatch> dispatches)
      : context_(context),
        spares_(spares),
        dispatches_(std::move(dispatches)),
        buffer_(spares.lend(context)) {
    const Recorder recorder(context, *buffer_);
    for (bool is_first = true; const auto& level : by_depth(dispatches_)) {
      if (!std::exchange(is_first, false)) recorder.barrier();
      for (const Dispatch* dispatch : level) recorder.dispatch(*dispatch);
    }
    recorder.finish();
  }

  void run() override { context_.run(buffer_->handle, buffer_->fence.get()); }

  std::vector<double> time() override {
    const PhysicalDevice& physical = context_.physical;
    require(physical.timestamp_bits > 0, "{} has no clock, so its kernels cannot be timed",
            physical.info.name);
    const std::vector<std::uint64_t> stamps = run_with_timestamps();
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - physical.timestamp_bits);
    std::vector<double> seconds(dispatches_.size());
    for (std::size_t i = 0; i < seconds.size(); ++i)
      seconds[i] = static_cast<double>((stamps[i + 1] - stamps[i]) & mask) * physical.tick_seconds;
    return seconds;
  }

 private:
  /// Gives the clock's ticks at the start, and after each dispatch.
  std::vector<std::uint64_t> run_with_timestamps() const {
    require_own_process();
    const Loader& vk = context_.vk;
    const auto count = static_cast<std::uint32_t>(dispatches_.size() + 1);
    const auto queries = context_.make(vk.CreateQueryPool, vk.DestroyQueryPool,
                                       {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = count});
    const std::shared_ptr<CommandBuffer> buffer = spares_.lend(context_);
    const Recorder recorder(context_, *buffer);
    vk.CmdResetQueryPool(buffer->handle, queries.get(), 0, count);
    for (std::uint32_t i = 0; i < count; ++i) {
      if (i > 0) recorder.dispatch(dispatches_[i - 1]);
      recorder.barrier();
      vk.CmdWriteTimestamp(buffer->handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries.get(), i);
    }
    recorder.finish();
    context_.run(buffer->handle, buffer->fence.get());

    std::vector<std::uint64_t> stamps(count);
    context_.check(vk.GetQueryPoolResults(
        context_.device(), queries.get(), 0, count, std::span(stamps).size_bytes(), stamps.data(),
        sizeof(std::uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    return stamps;
  }

  Context& context_;
  Spares<CommandBuffer>& spares_;
  std::vector<Dispatch> dispatches_;
  std::shared_ptr<CommandBuffer> buffer_;
};

}  // namespace

CommandBuffer::CommandBuffer(const Context& context) {
  const Loader& vk = context.vk;
  pool = context.make(vk.CreateCommandPool, vk.DestroyCommandPool,
                      {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                       .queueFamilyIndex = context.physical.queue_family});
  fence = context.make(vk.CreateFence, vk.DestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
  const VkCommandBufferAllocateInfo allocate = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                nullptr, pool.get(),
                                                VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  context.check(vk.AllocateCommandBuffers(context.device(), &allocate, &handle));
}

std::unique_ptr<Commands> record_commands(Context& context, Spares<CommandBuffer>& spares,
                                          std::vector<Dispatch> dispatches) {
  require_own_process();
  return std::make_unique<RecordedBuffer>(context, spares, std::move(dispatches));
}

}  // namespace skerry::gpu::vulkan
