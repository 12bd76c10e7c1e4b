#pragma once

#include <memory>

#include "core/backend/backend.h"
#include "core/base/runnable.h"
#include "core/graph/graph.h"
#include "core/platform/cpu.h"
#include "core/platform/thread_pool.h"
#include "core/runtime/profile.h"
#include "core/runtime/state_store.h"

namespace skerry {

struct EngineOptions {
  int threads = 0;  ///< 0: one for each usable core
  Isa isa = default_isa();

  /// False runs each operator as the model has it, mostly on plain kernels: a reference for tests.
  bool optimize = true;

  Precision precision = Precision::f32;

  /// In place of `threads`: engines that take turns should share their workers.
  std::shared_ptr<ThreadPool> pool;

  /// If set, it runs the nodes that it supports, and the CPU runs the rest.
  std::shared_ptr<const Backend> device;

  /// If set, state is the model's own tensors and not copies of them, so that it is shared with
  /// every engine that has this store. They must all have the same `device`.
  std::shared_ptr<StateStore> shared_state;

  /// The positions of the inputs that callers give in the memory of `device`, as `copy_to` does. A
  /// run is fastest if each keeps to a few such buffers. Ignored if there is no device.
  Ints device_inputs;

  /// Lets a decoder's cache grow in place, as core/graph/cache_memory.h says. Such an engine has no
  /// complete `outline`. Ignored if there is a device or state, and without `optimize`.
  bool grow_caches = false;
};

/// A model compiled for this CPU, and perhaps for a device beside it.
class Engine final : public Runnable {
 public:
  /// Afterwards nothing refers to the model's file.
  Engine(Model model, const EngineOptions& options);
  ~Engine() override;

  const ModelInfo& info() const override;
  Tensors run(std::span<const Tensor> inputs) const override;
  bool grows_caches() const override;

  /// Runs once, and times each step.
  Profile profile(std::span<const Tensor> inputs) const;
  Tensors run(std::span<const Tensor> inputs, Profile& profile) const;

  /// The steps that `run` would take, up to the first that depends on data. Runs none of them.
  Profile outline(std::span<const Tensor> inputs) const;

  int threads() const;
  Isa isa() const;

  /// The name of the device's back end, or "cpu" if there is none.
  std::string_view backend_name() const;

  /// Of the constants that the engine holds on either back end, packed weights included.
  std::size_t weight_bytes() const;

  /// How many plans have been made so far, and the time that took.
  struct Planning {
    Index plans = 0;
    double seconds = 0;
  };
  Planning planning() const;

  /// The graph after all passes.
  const Graph& graph() const;

  /// A copy of the state value of that name.
  Tensor state(std::string_view name) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace skerry
