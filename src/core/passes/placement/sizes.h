#pragma once

// Which nodes compute from sizes and constants alone, so that the planner can evaluate them.

#include <algorithm>

#include "core/ops/registry.h"

namespace skerry::passes {

inline bool reads_only_sizes(const Node& node) {
  return !node.deferred && node.op.is_any_of({Op::Shape, Op::Size});
}

/// Whether the model fixes the value's size, and at no more than a list of sizes has.
inline bool is_short_list(const Value& value) {
  const auto& dims = value.type.dims;
  return dims && product(*dims).known() && product(*dims).value() <= max_tracked_elements;
}

inline bool is_known_to_planner(const Graph& graph, ValueId id) {
  return id == no_value || graph.values[id].role == Role::constant || graph.values[id].from_sizes;
}

inline bool follows_from_sizes(const Graph& graph, const Node& node) {
  const auto is_known = [&](ValueId id) { return is_known_to_planner(graph, id); };
  return reads_only_sizes(node) ||
         (!ops::definition_of(node).is(ops::random) && node.captures == 0 &&
          std::ranges::all_of(node.inputs, is_known));
}

/// The same, with results so small that a device never computes them.
inline bool is_shape_arithmetic(const Graph& graph, const Node& node) {
  const auto is_short = [&](ValueId id) { return is_short_list(graph.values[id]); };
  return reads_only_sizes(node) ||
         (follows_from_sizes(graph, node) && std::ranges::all_of(node.outputs, is_short));
}

}  // namespace skerry::passes
