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

  /// A node that ran by itself.
  void add(const Node& node, const Tensors& inputs, const Tensors& outputs, double seconds);

  Profile profile;

 private:
  void add(const Node& node, StepProfile step);

  const Graph& graph_;
  std::vector<int> step_of_;  // For each value: the step that wrote its memory, if one did
};

}  // namespace skerry
