// To prepare a plan's launches takes far longer than a small model takes to run. So a plan is
// recorded once, and replayed for as long as its buffers have the same handles.
//
// A recording holds nothing but addresses, so equal handles make it valid, whatever was freed and
// allocated in between. The trap is the plan, which its cache may drop: a later plan can then have
// the same address.

#include <algorithm>

#include "core/backend/transfer.h"
#include "core/base/interrupt.h"
#include "core/platform/thread_pool.h"
#include "core/runtime/device_workspace.h"

namespace skerry {
namespace {

/// Callers may take turns with a few input buffers.
constexpr Index most_recordings_of_a_plan = 4;

/// One core copies less than this before the others have woken.
constexpr Index least_shared_bytes = Index{1} << 20;
constexpr Index piece_bytes = Index{1} << 16;

/// Memory that is allocated anew only when it is too small.
template <class Memory>
class Growing {
 public:
  /// What has grown once is likely to go on, as a language model's cache does. So it then takes a
  /// quarter more than it needs.
  template <class Allocate>
  const Memory& with(Index bytes, const Allocate& allocate) {
    if (bytes <= bytes_) return memory_;
    const Index size = bytes_ < 0 ? bytes : bytes + bytes / 4;
    *this = {};  // The old and the new memory are never both held
    memory_ = allocate(size);
    bytes_ = size;
    return memory_;
  }

 private:
  Memory memory_;
  Index bytes_ = -1;
};

class Replayer final : public DeviceWorkspace {
 public:
  Replayer(const Graph& graph, const Backend& device, ThreadPool& pool)
      : graph_(graph), device_(device), pool_(pool) {}

  Tensor memory_for(ValueId id, DType dtype, const Shape& shape) override {
    const Index bytes = element_count(shape) * static_cast<Index>(size_of(dtype));
    return Tensor::view(dtype, shape, nullptr, reserve(values_[id], bytes));
  }

  std::vector<double> replay(const std::shared_ptr<const Plan>& plan, std::vector<Handle>& buffers,
                             std::span<const Tensor* const> values, bool is_timed) override {
    check_interrupt();
    if (plan->steps.empty()) return {};
    const Staging& staging = staging_.with(
        plan->staging_bytes, [&](Index bytes) { return device_.allocate_staging(bytes); });
    buffers[Plan::staging_buffer] = staging.memory.get();
    buffers[Plan::arena_buffer] = reserve(arena_, plan->arena_bytes).get();
    Recording& recording = recording_of(plan, buffers);

    for (const auto [id, offset] : plan->uploads) {
      const auto bytes = static_cast<Index>(values[id]->byte_size());
      copy(values[id]->bytes(), bytes, staging.bytes + offset);
      device_.traffic.uploaded_bytes += bytes;
    }
    ++device_.traffic.submissions;
    std::vector<double> seconds;
    if (is_timed) {
      seconds = recording.time();
    } else {
      recording.replay();
    }
    for (const auto [id, offset] : plan->downloads) {
      const auto bytes = static_cast<Index>(values[id]->byte_size());
      copy(staging.bytes + offset, bytes, static_cast<std::byte*>(handle_of(*values[id], nullptr)));
      device_.traffic.downloaded_bytes += bytes;
    }
    return seconds;
  }

 private:
  struct Recorded {
    bool is_of(const std::shared_ptr<const Plan>& other) const {
      return !plan.owner_before(other) && !other.owner_before(plan);
    }

    std::weak_ptr<const Plan> plan;
    std::vector<Handle> buffers;  // The recording's frames point into them
    std::unique_ptr<Recording> recording;
  };

  const Buffer& reserve(Growing<Buffer>& memory, Index bytes) {
    return memory.with(bytes, [&](Index size) { return device_.allocate(size); });
  }

  Recording& recording_of(const std::shared_ptr<const Plan>& plan,
                          const std::vector<Handle>& buffers) {
    const auto is_of_plan = [&](const Recorded& recorded) { return recorded.is_of(plan); };
    const auto found = std::ranges::find_if(recorded_, [&](const Recorded& recorded) {
      return is_of_plan(recorded) && recorded.buffers == buffers;
    });
    if (found != recorded_.end()) {
      std::rotate(found, found + 1, recorded_.end());
      return *recorded_.back().recording;
    }

    std::erase_if(recorded_, [&](const Recorded& old) {
      return old.plan.expired() || old.buffers[Plan::arena_buffer] != buffers[Plan::arena_buffer] ||
             old.buffers[Plan::staging_buffer] != buffers[Plan::staging_buffer];
    });
    if (std::ranges::count_if(recorded_, is_of_plan) == most_recordings_of_a_plan)
      recorded_.erase(std::ranges::find_if(recorded_, is_of_plan));
    Recorded fresh = {plan, buffers, nullptr};
    std::vector<Call> calls;
    calls.reserve(plan->steps.size());
    for (const Plan::Step& step : plan->steps) {
      calls.push_back({step.kernel, plan->frame_of(step, device_, fresh.buffers.data()),
                       step.node >= 0 ? &graph_.nodes[step.node] : nullptr});
    }
    fresh.recording = device_.record(calls);
    return *recorded_.emplace_back(std::move(fresh)).recording;
  }

  void copy(const std::byte* from, Index bytes, std::byte* to) {
    if (bytes < least_shared_bytes) {
      std::copy_n(from, bytes, to);
      return;
    }
    pool_.run_ranges(divide_up(bytes, piece_bytes), piece_bytes, [&](Index begin, Index end, int) {
      std::copy(from + begin * piece_bytes, from + std::min(end * piece_bytes, bytes),
                to + begin * piece_bytes);
    });
  }

  const Graph& graph_;
  const Backend& device_;
  ThreadPool& pool_;
  Growing<Buffer> arena_;
  Growing<Staging> staging_;
  std::map<ValueId, Growing<Buffer>> values_;
  std::vector<Recorded> recorded_;  // The one last used comes last
};

}  // namespace

std::unique_ptr<DeviceWorkspace> make_device_workspace(const Graph& graph, const Backend& device,
                                                       ThreadPool& pool) {
  return std::make_unique<Replayer>(graph, device, pool);
}

}  // namespace skerry
