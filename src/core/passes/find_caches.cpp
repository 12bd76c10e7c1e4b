#include "core/passes/find_caches.h"

#include <algorithm>

#include "core/ops/registry.h"

namespace skerry::passes {
namespace {

/// A constant of this size is taken for a layer's weights.
constexpr std::size_t least_weight_bytes = 1024;

bool continues(const Value& past, const Value& present) {
  const int rank = past.type.rank();
  if (past.role != Role::input || rank < 3 || present.type.rank() != rank ||
      past.type.dtype != present.type.dtype || !is_float(past.type.dtype)) {
    return false;
  }
  const Dim rows = (*past.type.dims)[rank - 2];
  return !rows.known() && rows != (*present.type.dims)[rank - 2];
}

void mark_appended(const Graph& graph, const Node& node, std::vector<bool>& caches) {
  for (const ValueId present : node.outputs) {
    if (std::ranges::count(graph.outputs, present) == 0) continue;
    for (const ValueId past : node.inputs) {
      if (past != no_value && continues(graph.values[past], graph.values[present]))
        caches[past] = caches[present] = true;
    }
  }
}

void mark_branches(const Node& node, std::vector<bool>& caches) {
  for (const auto* name : {"then_branch", "else_branch"}) {
    const Graph& branch = node.attributes.graph(name);
    const std::vector<bool> inner = find_caches(branch).values;
    for (int i = 1; i <= node.captures; ++i) {
      if (inner[branch.inputs.end()[-i]]) caches[node.inputs.end()[-i]] = true;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (inner[branch.outputs[i]]) caches[node.outputs[i]] = true;
    }
  }
}

}  // namespace

Caches find_caches(const Graph& graph) {
  Caches found = {std::vector<bool>(graph.values.size()), std::vector<bool>(graph.nodes.size())};
  for (const Node& node : graph.nodes) {
    if (node.deferred) continue;
    if (node.op == Op::If) mark_branches(node, found.values);
    if (ops::definition_of(node).is(ops::appends)) mark_appended(graph, node, found.values);
  }
  if (std::ranges::count(found.values, true) == 0) return found;

  // An activation has passed through weights, and has a row for each new token. What is computed
  // from the inputs in any other way may have one for each token of the past.
  enum class Kind { steady, varying, activation };
  std::vector<Kind> kinds(graph.values.size());
  for (const ValueId id : graph.inputs)
    kinds[id] = graph.values[id].type.concrete() ? Kind::steady : Kind::varying;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    Kind kind = Kind::steady;
    bool reads_cache = false;
    for (const ValueId id : node.inputs) {
      if (id == no_value) continue;
      const bool is_weights =
          node.lowered && graph.values[id].data.byte_size() >= least_weight_bytes;
      kind = std::max(kind, is_weights ? Kind::activation : kinds[id]);
      reads_cache |= found.values[id];
    }
    if (node.op.is_any_of({Op::Shape, Op::Size}) && (reads_cache || kind == Kind::activation))
      kind = reads_cache ? Kind::varying : Kind::steady;
    found.unplanned[i] = reads_cache || kind == Kind::varying;
    for (const ValueId id : node.outputs) kinds[id] = kind;
    if (node.op.is_any_of({Op::Reshape, Op::Unsqueeze}) && found.values[node.inputs[0]])
      found.values[node.output()] = true;
  }
  return found;
}

}  // namespace skerry::passes
