// Records a plan's launches, so that a run is one submission.
//
// A launch must wait for each earlier one that writes what it uses, or uses what it writes. Those
// are found here from the operands' addresses, so no kernel and no binder deals with barriers, and
// launches that share nothing run side by side.

#include "backends/gpu/launch/device.h"

#include <utility>

#include "backends/gpu/launch/placed_launch.h"

namespace skerry::gpu {
namespace {

struct LaunchKernel {
  void operator()(const Frame& frame) const {
    const Kernel self = *this;
    const Call call = {self, frame, nullptr};
    device->record({&call, 1})->replay();
  }

  Device* device;
  std::shared_ptr<const Launches> launches;
};

/// For each launch, those that it must wait for, without any that another of them waits for.
std::vector<std::vector<int>> dependencies(const std::vector<PlacedLaunch>& launches) {
  const Index words = divide_up(std::ssize(launches), 64);
  std::vector<std::vector<int>> after(launches.size());
  std::vector<std::uint64_t> ancestors(launches.size() * words);  // A row of bits for each
  for (int i = 0; i < std::ssize(launches); ++i) {
    std::uint64_t* row = &ancestors[i * words];
    for (int earlier = i - 1; earlier >= 0; --earlier) {
      if ((row[earlier / 64] >> earlier % 64 & 1) != 0 ||
          !launches[i].conflicts_with(launches[earlier])) {
        continue;
      }
      after[i].push_back(earlier);
      for (Index word = 0; word < words; ++word) row[word] |= ancestors[earlier * words + word];
    }
    for (const int earlier : after[i]) row[earlier / 64] |= std::uint64_t{1} << earlier % 64;
  }
  return after;
}

class LaunchRecording final : public Recording {
 public:
  LaunchRecording(Device& device, std::span<const Call> calls)
      : device_(device), calls_(calls.size()) {
    for (const Call& call : calls) {
      const auto* kernel = call.kernel.target<LaunchKernel>();
      if (kernel == nullptr) continue;
      for (const Launch& launch : *kernel->launches) {
        PlacedLaunch placed(launch, call.frame, device.checks_bounds);
        if (placed.is_idle()) continue;
        if (placed.may_fault()) watched_.push_back(std::ssize(launches_));
        launches_.push_back(std::move(placed));
        origins_.push_back({kernel->launches, call.node, &call - calls.data()});
      }
    }
    if (launches_.empty()) return;
    fault_memory_ = device.host_memory.allocate(std::ssize(launches_) * Index{sizeof(Fault)});
    std::ranges::fill(faults(), Fault{});
    commands_ = device.driver->record(dispatches());
  }

  void replay() override {
    if (!commands_) return;
    commands_->run();
    finish();
  }

  std::vector<double> time() override {
    std::vector<double> seconds(calls_);
    if (!commands_) return seconds;
    for (std::size_t i = 0; const double time : commands_->time())
      seconds[origins_[i++].call] += time;
    finish();
    return seconds;
  }

 private:
  struct Origin {
    std::shared_ptr<const Launches> owner;
    const Node* node;
    Index call;
  };

  std::span<Fault> faults() const {
    return {reinterpret_cast<Fault*>(fault_memory_.bytes), launches_.size()};
  }

  std::vector<Dispatch> dispatches() const {
    std::vector<std::vector<int>> after = dependencies(launches_);
    std::vector<std::string> sources;
    std::vector<Dispatch> all;
    auto fault = reinterpret_cast<Address>(fault_memory_.memory.get());
    for (const PlacedLaunch& launch : launches_) {
      auto [source, dispatch] = launch.print(device_.info(), fault);
      fault += sizeof(Fault);
      dispatch.after = std::move(after[all.size()]);
      sources.push_back(std::move(source));
      all.push_back(std::move(dispatch));
    }
    for (std::size_t i = 0; const Program* program : device_.programs.get(sources))
      all[i++].program = program;
    return all;
  }

  /// Counts the run, and throws its first fault.
  void finish() {
    ++device_.submissions;
    device_.dispatches += std::ssize(launches_);
    for (const Index i : watched_) {
      const Fault fault = faults()[i];
      if (fault.kind == Fault::none) continue;
      std::ranges::fill(faults(), Fault{});
      in_node(origins_[i].node, [&] { launches_[i].raise(fault); });
    }
  }

  Device& device_;
  std::size_t calls_;
  std::vector<PlacedLaunch> launches_;
  std::vector<Origin> origins_;  // One for each launch
  std::vector<Index> watched_;   // The launches that may meet a fault
  Staging fault_memory_;
  std::unique_ptr<Commands> commands_;
};

}  // namespace

Kernel Device::kernel(Launches launches) {
  return LaunchKernel{this, std::make_shared<const Launches>(std::move(launches))};
}

std::unique_ptr<Recording> Device::record(std::span<const Call> calls) {
  return std::make_unique<LaunchRecording>(*this, calls);
}

}  // namespace skerry::gpu
