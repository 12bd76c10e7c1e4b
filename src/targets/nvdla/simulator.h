#pragma once

#include <functional>
#include <memory>

#include "core/platform/thread_pool.h"
#include "targets/nvdla/loadable.h"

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
  const std::vector<Loadable::TensorDesc>& inputs() const;
  const std::vector<Loadable::TensorDesc>& outputs() const;

  /// Takes dense int8 tensors in CHW order, of any shape with the right number of elements. Gives
  /// int8 [1, C, H, W].
  std::vector<Tensor> run(std::span<const Tensor> inputs, ThreadPool& pool,
                          const Watcher& watcher = {}) const;

  /// The same with whole buffers in the hardware's layout, as NVIDIA's runtime binds them.
  std::vector<std::string> run_buffers(std::span<const std::string> inputs, ThreadPool& pool,
                                       const Watcher& watcher = {}) const;

 private:
  struct Loaded;
  std::shared_ptr<const Loaded> loaded_;
};

}  // namespace skerry::nvdla
