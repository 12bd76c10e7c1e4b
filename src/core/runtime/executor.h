#pragma once

#include <atomic>

#include "core/runtime/plan.h"
#include "core/runtime/profiler.h"
#include "core/runtime/recent.h"
#include "core/runtime/state_store.h"

namespace skerry {

/// What the executors of one engine share.
struct ExecutionContext {
  const Backend& host;
  bool optimize = true;

  /// Null if all state is always on the host.
  StateStore* state = nullptr;

  const Backend* device = nullptr;

  /// The host's. It runs chains, and copies large tensors to and from a device's staging memory.
  ThreadPool* pool = nullptr;

  std::atomic<Index> plans = 0;
  std::atomic<double> planning_seconds = 0;
};

/// Runs one compiled graph: a plan for each segment, and between them the nodes that no plan can
/// hold. Several threads may run it at once; runs that update state take turns.
class Executor {
 public:
  /// `depth` counts the deferred nodes that the graph came from.
  Executor(Subgraph compiled, ExecutionContext& context, bool grows_caches = false, int depth = 0);
  ~Executor();

  /// Whether outputs may share memory with inputs, constants and each other.
  enum class Outputs { may_alias, own_memory };

  Tensors run(std::span<const Tensor> inputs, Outputs outputs, Profiler* profiler = nullptr) const;

  /// For a subgraph. Outputs may alias, and each input is released after its last use, so that a
  /// sequence which a loop carries can change in place. `outer`, if set, gets the work that was
  /// done.
  Tensors consume(Tensors inputs, StepProfile* outer) const;

  /// The plans of the segments, up to the first node that needs more than the inputs' elements.
  /// They cannot be run.
  std::vector<Plan> outline(std::span<const Tensor> inputs) const;

  const Graph& graph() const { return *code_.graph; }

  /// Whether that was asked for, and the graph has a cache.
  bool grows_caches() const { return code_.has_caches; }

  /// A copy of the state of that name.
  Tensor state(std::string_view name) const;

 private:
  struct Workspace;
  class Lease;
  class Call;
  struct Rewrite;

  /// What is kept for one node from run to run.
  struct NodeCache {
    Recent<Plan> plans;        // Of the segment that starts at the node
    Recent<Rewrite> rewrites;  // If the node is deferred
    std::map<std::string, Executor, std::less<>> subgraphs;
  };

  Tensors run_in(Workspace& work, Outputs outputs, Profiler* profiler) const;
  const Tensor& value_of(ValueId id, const Workspace& work) const;
  std::shared_ptr<const Plan> plan_for(int begin, const Workspace& work) const;
  void execute(const std::shared_ptr<const Plan>& shared, Workspace& work,
               Profiler* profiler) const;
  std::vector<double> call_kernels(const Plan& plan, Workspace& work, bool is_timed) const;
  Tensor memory_for(ValueId id, DType dtype, const Shape& shape, Workspace& work) const;
  void run_alone(int position, Workspace& work, Profiler* profiler) const;
  bool run_unplanned(int position, Workspace& work, Profiler* profiler) const;
  void release_inputs(int position, Workspace& work) const;
  Tensors evaluate(int position, const Tensors& inputs, StepProfile* step) const;
  Tensors run_deferred(int position, const Tensors& inputs, StepProfile* step) const;
  void update_state(const Workspace& work) const;

  const CompiledGraph code_;
  ExecutionContext& context_;
  const int depth_;
  const std::unique_ptr<NodeCache[]> caches_;
  ValueIds state_;

  mutable StateMutex state_mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;  // Guarded by its `brief_mutex`
};

}  // namespace skerry
