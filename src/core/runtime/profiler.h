#pragma once

#include "core/runtime/plan.h"
#include "core/runtime/profile.h"

namespace skerry {

/// Collects the profile of one run of a graph.
class Profiler {
 public:
  explicit Profiler(const Graph& graph);

  /// `seconds` has one time a step, or none if the plan did not run.
  void add(const Plan& plan, std::span<const double> seconds);

  /// A node that ran by itself. `step` has its time, and the work of the graphs that it ran.
  void add(const Node& node, const Tensors& inputs, const Tensors& outputs, StepProfile step);

  /// Adds the work so far to `outer`, the step of the node that ran this graph.
  void add_to(StepProfile& outer) const;

  Profile profile;

 private:
  void add(const Node& node, StepProfile step);

  const Graph& graph_;
  std::vector<int> step_of_;  // For each value: the step that wrote its memory, if one did
};

}  // namespace skerry
