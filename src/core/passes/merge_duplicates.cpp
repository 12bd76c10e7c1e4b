// Each layer of a transformer computes the same sizes, positions and masks again. Those cost a run
// little, but a decoder computes them anew for each token, and that time follows their number.
// This pass keeps the first of equal ones. It leaves activations alone, since a value with two
// readers would block fusions and live longer.

#include <numeric>
#include <unordered_map>

#include "core/graph/order.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

constexpr std::size_t most_compared_bytes = 64;

/// The same for constants of equal elements, if they are few.
std::string key_of(const Graph& graph, ValueId id) {
  if (id == no_value) return "none";
  const Value& value = graph.values[id];
  const Tensor& data = value.data;
  if (value.role != Role::constant || data.dtype() == DType::string ||
      data.dtype() == DType::sequence || data.byte_size() > most_compared_bytes) {
    return format("#{}", id);
  }
  const std::string_view bytes(reinterpret_cast<const char*>(data.bytes()), data.byte_size());
  return format("{}{}{}", data.dtype(), data.shape(), bytes);
}

/// Empty unless each element is known to be a number or an open size.
std::string key_of_sizes(const Type& type) {
  if (!type.elements || !type.concrete()) return {};
  std::string key = format("{} sizes {}", type.dtype, *type.dims);
  for (const Dim size : *type.elements) {
    if (!size.known() && !size.is_symbol()) return {};
    key += format(" {}{}", size.known() ? "" : "$", size.identity());
  }
  return key;
}

/// Empty if the node is to stay.
std::string key_of(const Graph& graph, const Node& node) {
  if (node.lowered || node.deferred || node.outputs.size() != 1 || node.output() == no_value ||
      ops::definition_of(node).is(ops::random)) {
    return {};
  }
  if (std::string key = key_of_sizes(graph.values[node.output()].type); !key.empty()) return key;
  std::string key = format("{} {}", node.op, node.opset);
  for (const ValueId id : node.inputs) {
    const DType dtype = id == no_value ? DType::i64 : graph.values[id].type.dtype;
    const bool is_index = dtype == DType::i64 || dtype == DType::i32 || dtype == DType::boolean;
    if (!is_index && graph.values[id].role != Role::constant) return {};
    key += ' ' + key_of(graph, id);
  }
  for (const auto& [name, value] : node.attributes) {
    const auto* number = std::get_if<Index>(&value);
    const auto* list = std::get_if<Ints>(&value);
    if (number == nullptr && list == nullptr) return {};
    key += format(" {}={}", name, list != nullptr ? *list : Ints{*number});
  }
  return key;
}

}  // namespace

void merge_duplicates(Graph& graph) {
  ValueIds first(graph.values.size());
  std::iota(first.begin(), first.end(), 0);
  std::unordered_map<std::string, ValueId> seen;
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) id = id == no_value ? id : first[id];
    if (std::string key = key_of(graph, node); !key.empty())
      first[node.output()] = seen.try_emplace(std::move(key), node.output()).first->second;
  }
  prune(graph);
}

}  // namespace skerry::passes
