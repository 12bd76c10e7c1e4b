#include "train/model/separate_weights.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/graph/builder.h"
#include "core/graph/names.h"
#include "core/graph/order.h"
#include "core/ops/control/body.h"
#include "core/ops/eager.h"
#include "train/model/bodies.h"
#include "train/model/constant_hints.h"
#include "train/model/graph_queries.h"

namespace skerry::training {
namespace {

/// PyTorch's name for the tensor that became input `i` of `node`. It is empty if the exporter made
/// the input up, and absent if `call` does not tell.
std::optional<std::string> name_in_call(const TorchCall& call, const Node& node, std::size_t i) {
  const auto is_of = [&](std::string_view word) {
    return call.target.find(word) != std::string::npos;
  };
  const auto entry = [](const Strings& names, std::size_t k) {
    return k < names.size() ? std::optional(names[k]) : std::nullopt;
  };
  const Strings& parameters = call.parameters;
  if (call.computed > 1) return {};
  if (is_normalization(node.op) && is_of("norm") && i > 0) {
    if (i > 2) return call.buffers.size() == 2 ? entry(call.buffers, i - 3) : std::nullopt;
    const bool is_part = node.op == Op::InstanceNormalization && is_of("group_norm");
    return is_part ? "" : entry(parameters, i - 1).value_or("");
  }
  if (node.op == Op::Add || node.op == Op::Mul) {
    if (parameters.empty()) return entry(call.buffers, 0).value_or("");
    return node.op == Op::Add ? parameters.back() : parameters.front();
  }
  // A layer into which the exporter folded the next BatchNorm or Add carries the record of that
  // call. If the layer has no bias, the missing one is the norm's.
  if (is_of("batch_norm") && i == node.inputs.size()) return entry(parameters, 1);
  if (!call.buffers.empty() || !(is_of(".linear.") || is_of(".conv")) || i == 0) return {};
  return entry(parameters, i - 1);
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         std::equal(a.bytes(), a.bytes() + a.byte_size(), b.bytes());
}

class ConstantSplitter {
 public:
  ConstantSplitter(Graph& graph, Origins& origins)
      : graph_(graph), origins_(origins), recorded_(origins), uses_(count_uses(graph)) {
    for (const Value& value : graph.values) names_.claim(value.name);
  }

  void run() {
    for (Node& node : graph_.nodes) {
      for (std::size_t i = 0; i < node.inputs.size() && !node.outputs.empty(); ++i) {
        if (is_float_constant(graph_, node.inputs[i])) node.inputs[i] = own_value(node, i);
      }
      restore_bias(node);
    }
  }

 private:
  ValueId copy(ValueId id, const std::string& name, Origin origin) {
    Value value = graph_.values[id];
    value.name = name;
    origins_.constants[name] = origin;
    return graph_.add_value(std::move(value));
  }

  /// Gives `id` to the first caller, and a copy to each later one.
  ValueId take(ValueId id, Origin origin) {
    const std::string& name = graph_.values[id].name;
    if (!taken_.insert(id).second) return copy(id, names_.make(name), origin);
    origins_.constants[name] = origin;
    return id;
  }

  /// The value for the tensor that PyTorch calls `name`, whose elements `id` has.
  ValueId stored_as(ValueId id, const std::string& name) {
    const std::string& own = graph_.values[id].name;
    const Origin origin = recorded_.of(name);
    const bool is_folded = recorded_.of(own) == Origin::from_parameter ||
                           (recorded_.of(own) != Origin::parameter && origin == Origin::parameter);
    if (own == name) return id;
    if (is_folded) return take(id, origin == Origin::parameter ? Origin::from_parameter : origin);
    const ValueId known = find_value(graph_, name);
    if (known == no_value) return copy(id, names_.claim(name), origin);
    return are_equal(graph_.values[known].data, graph_.values[id].data) ? known : id;
  }

  std::optional<std::string> recorded_name(const Node& node, std::size_t i) const {
    const auto call = recorded_.calls.find(graph_.values[node.output()].name);
    return call == recorded_.calls.end() ? std::nullopt : name_in_call(call->second, node, i);
  }

  /// The exporter drops a bias that is still all zeros.
  void restore_bias(Node& node) {
    if ((node.op != Op::Gemm && node.op != Op::Conv) || node.inputs.size() != 2 ||
        node.outputs.empty() || !is_float_constant(graph_, node.inputs[1]))
      return;
    const std::optional<std::string> name = recorded_name(node, 2);
    const Shape w = graph_.values[node.inputs[1]].data.shape();
    if (!name || w.size() < 2 || node.attributes.real("beta", 1) != 1) return;
    ValueId id = find_value(graph_, *name);
    const Tensor zeros = Tensor::zeros(
        DType::f32, {w[node.op == Op::Conv || node.attributes.flag("transB") ? 0 : 1]});
    if (id == no_value) id = graph_.add_constant(zeros, names_.claim(*name));
    if (are_equal(graph_.values[id].data, zeros)) node.inputs.push_back(id);
  }

  ValueId own_value(const Node& node, std::size_t i) {
    const ValueId id = node.inputs[i];
    const Value& value = graph_.values[id];
    const Origin origin = recorded_.of(value.name);
    const std::optional<std::string> name = recorded_name(node, i);
    if (name && !name->empty() && (value.data.rank() > 0 || origin == Origin::parameter)) {
      const auto [entry, added] = stored_.try_emplace({id, *name});
      if (added) entry->second = stored_as(id, *name);
      return entry->second;
    }
    if (!is_uniform(value.data)) return id;
    if (name && name->empty() && (origin == Origin::parameter || value.data.size() > 1)) {
      const bool is_shared = origin == Origin::parameter || uses_[id] > 1;
      return is_shared ? copy(id, names_.make(node.name + "_constant"), Origin::fixed)
                       : take(id, Origin::fixed);
    }
    const bool is_operand = node.op == Op::Add || node.op == Op::Mul || node.op == Op::Concat;
    if (!is_operand || uses_[id] == 1 || value.data.rank() < 2 || value.data.size() == 1) return id;
    // The record of merged constants describes only the first of them.
    return take(id, origin == Origin::fixed ? Origin::unknown : origin);
  }

  Graph& graph_;
  Origins& origins_;
  const Origins recorded_;  // As the file has them
  std::vector<int> uses_;
  UniqueNames names_;
  std::set<ValueId> taken_;
  std::map<std::pair<ValueId, std::string>, ValueId> stored_;
};

/// The axis on which input `i` of `node` may hold a copy of a learned tensor for each sample, or
/// -1.
int axis_of_copies(const Node& node, int i, const Tensor& data, Origin origin) {
  const OpType& op = node.op;
  if (op == Op::Concat && data.rank() > 2) return 0;
  if (op == Op::Add && data.rank() > 2 && data.shape()[1] > 1) return 0;
  if (origin != Origin::from_parameter || data.rank() < 2) return -1;
  if (is_recurrent(op) && (i == 5 || i == 6)) return node.attributes.flag("layout") ? 0 : 1;
  if (op == Op::Loop || op == Op::Scan)
    return i < ops::own_inputs(node) - node.attributes.integer("num_scan_inputs", 0) ? 0 : -1;
  return op == Op::Concat || ((op == Op::Add || op == Op::Mul) && !is_uniform(data)) ? 0 : -1;
}

/// Folding `token.expand(batch, ...)` leaves a copy for each sample, and those would drift apart.
void unrepeat_tokens(Graph& graph, const Origins& origins) {
  const std::optional<Dims> dims =
      graph.inputs.empty() ? std::nullopt : graph.values[graph.inputs[0]].type.dims;
  const Index batch = dims && !dims->empty() ? dims->front().value_or(1) : 1;
  if (batch < 2) return;
  const std::vector<int> uses = count_uses(graph);
  Builder b(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      ValueId& id = node.inputs[i];
      if (!is_float_constant(graph, id) || uses[id] > 1) continue;
      Value& value = graph.values[id];
      const Tensor all = value.owned_data();
      const int axis = axis_of_copies(node, i, all, origins.of(value.name));
      if (axis < 0 || all.shape()[axis] != batch) continue;
      const Tensor first = ops::part_of(all, axis, 0, 1);
      if (!are_equal(all, ops::joined(Tensors(batch, first), axis))) continue;
      value.data = first.clone();
      value.type = type_of(first);
      id = call(Op::Expand, {b.var(id), b.ints(all.shape())}).id;
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace

void enter_inference_mode(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op == Op::Dropout && node.inputs.size() > 2) node.inputs.resize(2);
    edit_bodies(node, [](Graph& body) { enter_inference_mode(body); });
  }
  const std::vector<int> uses = count_uses(graph);
  for (Node& node : graph.nodes) {
    if (node.op != Op::BatchNormalization || node.outputs.empty()) continue;
    if (std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                    [&](ValueId id) { return uses[id] > 0; }))
      continue;
    node.outputs.resize(1);
    node.attributes.erase("training_mode");
  }
}

void undo_folding(Graph& graph, Origins& origins) {
  ConstantSplitter(graph, origins).run();
  unrepeat_tokens(graph, origins);
}

void separate_weights(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op != Op::Identity || !is_float_constant(graph, node.input(0)) ||
        node.outputs.size() != 1) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    Value copy = graph.values[node.input(0)];
    copy.name = graph.values[node.output()].name;
    graph.values[node.output()] = std::move(copy);
  }
  std::vector<bool> is_taken(graph.values.size());
  for (Node& node : graph.nodes) {
    for (std::size_t i = 0; ValueId & id : node.inputs) {
      const bool is_statistic = node.op == Op::BatchNormalization && i++ > 2;
      if (!is_float_constant(graph, id)) continue;
      const Value& value = graph.values[id];
      const bool is_shared = is_taken[id];
      is_taken[id] = true;
      if (is_shared && (is_statistic || is_uniform_row(value.data))) id = graph.add_value(value);
    }
  }
  prune(graph);
  name_uniquely(graph);
}

}  // namespace skerry::training
