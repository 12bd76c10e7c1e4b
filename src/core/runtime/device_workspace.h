#pragma once

#include "core/runtime/plan.h"

namespace skerry {

/// What the runs of one graph keep on the device: memory whose addresses recur, and the recordings
/// of plans at those addresses. One run at a time may use it.
class DeviceWorkspace {
 public:
  virtual ~DeviceWorkspace() = default;

  /// For a value that crosses from one segment to another. It is the same memory in each run, as
  /// long as the value does not outgrow it. Not initialised.
  virtual Tensor memory_for(ValueId id, DType dtype, const Shape& shape) = 0;

  /// Runs the plan with one submission. `buffers` has the handles of its constants, imports and
  /// exports, and `values` the host's tensors that it uploads and downloads. If `is_timed`, gives
  /// the seconds of each step.
  virtual std::vector<double> replay(const std::shared_ptr<const Plan>& plan,
                                     std::vector<Handle>& buffers,
                                     std::span<const Tensor* const> values, bool is_timed) = 0;
};

/// All three must outlive the result. core/runtime/device defines this, and skerry::core lacks it.
std::unique_ptr<DeviceWorkspace> make_device_workspace(const Graph& graph, const Backend& device,
                                                       ThreadPool& pool);

}  // namespace skerry
