#pragma once

#include <atomic>
#include <deque>
#include <map>

#include "core/runtime/plan.h"
#include "core/runtime/profiler.h"
#include "core/runtime/recent.h"

namespace skerry {

/// What the programs of one engine share.
struct Machine {
  const Backend& host;
  bool optimize = true;
  bool bf16 = false;
  std::atomic<Index> plans = 0;
  std::atomic<double> planning_seconds = 0;
};

/// Runs one compiled graph: a plan for each segment, and between them the nodes that no plan can
/// hold. Several threads may run it at once; runs that update state take turns.
class Program {
 public:
  /// `depth` counts the deferred nodes that the graph came from.
  Program(Subgraph compiled, Machine& machine, int depth = 0);
  ~Program();

  /// Whether outputs may share memory with inputs, constants and each other.
  enum class Outputs { may_alias, own_memory };

  Tensors run(std::span<const Tensor> inputs, Outputs outputs, Profiler* profiler = nullptr) const;

  /// For a subgraph. Outputs may alias, and each input is let go after its last use, so that a
  /// sequence which a loop carries can change in place.
  Tensors consume(Tensors inputs) const;

  /// The plan of the first segment, or null if no plan holds the first node.
  std::shared_ptr<const Plan> first_plan(std::span<const Tensor> inputs) const;

  const Graph& graph() const { return *code_.graph; }
  Tensor state(std::string_view name) const;

 private:
  struct Workspace;
  class Lease;
  class Call;
  struct Rewrite;

  /// What is kept for one node.
  struct Station {
    Recent<Plan> plans;  // Of the segment that starts here
    Recent<Rewrite> rewrites;
    std::map<std::string, Program, std::less<>> subgraphs;
  };

  Tensors run_in(Workspace& work, Outputs outputs, Profiler* profiler) const;
  std::shared_ptr<const Plan> plan_for(int begin, const Workspace& work) const;
  void execute(const Plan& plan, Workspace& work, Profiler* profiler) const;
  void run_alone(int position, Workspace& work, Profiler* profiler) const;
  Tensors run_deferred(int position, const Tensors& inputs) const;
  void update_state(const Workspace& work) const;

  const Code code_;
  Machine& machine_;
  const int depth_;
  const std::unique_ptr<Station[]> stations_;

  mutable StateMutex state_mutex_;
  mutable std::map<ValueId, Tensor> state_;

  mutable std::vector<std::unique_ptr<Workspace>> idle_;  // Under its `brief_mutex`
};

}  // namespace skerry
