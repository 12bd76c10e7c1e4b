#pragma once

#include <functional>

#include "targets/nvdla/sim/task.h"

namespace skerry::nvdla {

/// Runs a loadable for `nv_small` from its bytes alone, with the hardware's arithmetic. Several
/// threads may run it at once.
class Simulator {
 public:
  /// Receives what an op wrote to memory, as int8 [1, C, H, W]. `op` is its index in the task. It
  /// is not called for an op that streams its result to another engine.
  using Watcher = std::function<void(int task, int op, const Tensor& written)>;

  /// Throws `Error` if the file is damaged, if an op breaks a limit of the hardware, or if its
  /// dependencies would hang or race. It keeps no reference to the bytes.
  explicit Simulator(std::string_view loadable);

  /// In the order of their bind ids.
  const std::vector<Loadable::TensorDesc>& inputs() const { return inputs_.tensors; }
  const std::vector<Loadable::TensorDesc>& outputs() const { return outputs_.tensors; }

  /// Takes dense int8 tensors in CHW order, of any shape with the right number of elements. Gives
  /// int8 [1, C, H, W].
  std::vector<Tensor> run(std::span<const Tensor> inputs, ThreadPool& pool,
                          const Watcher& watcher = {}) const;

  /// The same with whole buffers in the hardware's layout, as NVIDIA's runtime binds them.
  std::vector<std::string> run_buffers(std::span<const std::string> inputs, ThreadPool& pool,
                                       const Watcher& watcher = {}) const;

 private:
  /// The inputs or the outputs.
  struct Ports {
    std::vector<Loadable::TensorDesc> tensors;
    std::vector<sim::CubeView> views;
  };

  Ports bind(const Loadable& file, std::uint16_t flags);
  void load(const Loadable& file);
  sim::RunState start(std::size_t given, ThreadPool& pool) const;
  void run_tasks(sim::RunState& state, const Watcher& watcher) const;

  sim::Memories memories_;
  Ports inputs_;
  Ports outputs_;
  std::vector<sim::Task> tasks_;  // In the order in which they run
};

}  // namespace skerry::nvdla
