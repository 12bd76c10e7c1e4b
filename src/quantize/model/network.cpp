#include "quantize/model/network.h"

#include <algorithm>

#include "core/passes/quantized/match_layer.h"

namespace skerry::quantization {
namespace {

Tensor with_first_axes_swapped(const Tensor& tensor, Index rows, Index columns) {
  Tensor swapped(DType::f32, tensor.shape());
  const Index run = tensor.size() / (rows * columns);
  const float* in = tensor.values<float>().data();
  float* out = swapped.values<float>().data();
  for (Index c = 0; c < columns; ++c) {
    for (Index r = 0; r < rows; ++r) {
      for (Index i = 0; i < run; ++i) *out++ = in[(r * columns + c) * run + i];
    }
  }
  return swapped;
}

const Tensor* float_constant(const Graph& graph, ValueId id) {
  if (id == no_value || graph.values[id].role != Role::constant) return nullptr;
  const Tensor& data = graph.values[id].data;
  return data.dtype() == DType::f32 && data.size() > 0 ? &data : nullptr;
}

/// A constant as one number for each of `count` channels on its last axis. Empty if it is not that.
Floats bias_of(const Graph& graph, ValueId id, Index count) {
  const Tensor* bias = float_constant(graph, id);
  if (bias == nullptr) return {};
  const auto values = bias->values<float>();
  if (bias->size() == 1) return Floats(count, values[0]);  // NOLINT(*-return-braced-init-list)
  if (bias->size() != count || bias->shape().back() != count) return {};
  return {values.begin(), values.end()};
}

/// Sets `step.layer` if the node has constant weights, and either no bias or a constant one per
/// channel.
void find_layer(Graph& graph, Step& step) {
  Node& node = graph.nodes[step.nodes[0]];
  const Tensor* weights = float_constant(graph, node.input(1));
  const bool is_matmul = node.op == Op::MatMul;
  if (weights == nullptr || weights->rank() < 2 || (is_matmul && weights->rank() > 2)) return;
  LayerConstants layer{.weights = *weights, .groups = node.attributes.integer("group", 1)};
  layer.axis = passes::output_channel_axis(node.op, node.attributes);
  const Index outputs = layer.channels() * (node.op == Op::ConvTranspose ? layer.groups : 1);
  if (node.input(2) != no_value) {
    layer.bias = bias_of(graph, node.input(2), outputs);
    if (layer.bias.empty()) return;
  }
  if (const float alpha = node.attributes.real("alpha", 1); alpha != 1) {
    layer.weights = layer.weights.clone();
    for (float& w : layer.weights.values<float>()) w *= alpha;
  }
  for (float& b : layer.bias) b *= node.attributes.real("beta", 1);
  node.attributes.erase("alpha");
  node.attributes.erase("beta");
  step.layer = std::move(layer);
  step.operands.resize(1);
  step.sum = node.output();
  if (!is_matmul) step.bias_node = step.nodes[0];
}

/// Fuses the bias and the clamps that follow the step's node into the step.
void add_epilogue(const Graph& graph, const Wiring& wiring, const std::vector<bool>& apart,
                  Step& step) {
  const Node& node = graph.nodes[step.nodes[0]];
  const auto position = [&](const Node* other) {
    return static_cast<int>(other - graph.nodes.data());
  };
  const Index channels = step.layer && node.op == Op::MatMul ? step.layer->channels() : 0;
  const passes::MatchedEpilogue epilogue =
      passes::match_epilogue(graph, wiring, node.output(), channels,
                             [&](const Node& next) { return !apart[position(&next)]; });
  for (const Node* next : epilogue.nodes) {
    step.nodes.push_back(position(next));
    step.op += "+" + next->op.text();
    step.results = next->outputs;
  }
  if (epilogue.bias == no_value) return;
  const Node& add = *epilogue.nodes[0];
  step.layer->bias = bias_of(graph, epilogue.bias, channels);
  step.bias_node = position(&add);
  step.bias_input = add.input(0) == epilogue.bias ? 0 : 1;
  step.sum = add.output();
}

/// Whether a node that moves values also makes new ones, which may lie outside its input's range.
bool adds_values(const Graph& graph, const Node& node) {
  if (node.op == Op::Resize) {
    return node.attributes.text("mode", "nearest") == "cubic" ||
           node.attributes.real("extrapolation_value", 0) != 0;
  }
  if (node.op != Op::Pad || node.input(2) == no_value) return false;
  const Tensor* fill = float_constant(graph, node.input(2));
  return fill == nullptr || fill->values<float>()[0] != 0;
}

Step step_at(Graph& graph, int position, bool is_apart) {
  const Node& node = graph.nodes[position];
  const OperatorRole role = role_of(node.op);
  const auto is_float = [&](ValueId id) {
    return id != no_value && graph.values[id].type.dtype == DType::f32;
  };
  Step step{role.kind, name_of(graph, node), node.op.text(), node.op, {position}};
  std::ranges::copy_if(node.outputs, std::back_inserter(step.results), is_float);
  step.operands = node.inputs;
  step.operands.resize(std::min<std::size_t>(role.operands, node.inputs.size()));
  if (step.results.empty() || !std::ranges::all_of(step.operands, is_float) ||
      (role.on_request && is_apart)) {
    step.kind = Kind::floating;
    step.operands.clear();
  }
  if (step.kind == Kind::layer) find_layer(graph, step);
  if ((step.kind == Kind::layer && !step.layer) || step.kind == Kind::clamps ||
      (step.kind == Kind::moves && adds_values(graph, node))) {
    step.kind = Kind::computes;
  }
  return step;
}

}  // namespace

Tensor LayerConstants::rows() const {
  const Tensor copy = axis == 0 ? weights.clone()
                                : with_first_axes_swapped(weights, weights.shape()[0], channels());
  return copy.reshaped({channels(), depth()});
}

Tensor LayerConstants::from_rows(const Tensor& rows) const {
  return (axis == 0 ? rows : with_first_axes_swapped(rows, channels(), weights.shape()[0]))
      .reshaped(weights.shape());
}

bool is_table(const Network& network, const Step& step) {
  return step.kind == Kind::moves && network.is_constant(step.operands[0]);
}

std::string name_of(const Graph& graph, const Node& node) {
  return node.name.empty() && node.output() != no_value ? graph.values[node.output()].name
                                                        : node.name;
}

void set_input(Node& node, int position, ValueId value) {
  if (std::ssize(node.inputs) <= position) node.inputs.resize(position + 1, no_value);
  node.inputs[position] = value;
}

Network::Network(Graph portable, const std::vector<bool>& apart, std::vector<TensorStats> stats)
    : graph(std::move(portable)),
      producer(graph.values.size(), -1),
      readers(graph.values.size()),
      stats(std::move(stats)) {
  for (const ValueId id : graph.inputs) {
    if (graph.values[id].type.dtype != DType::f32) continue;
    producer[id] = static_cast<int>(steps.size());
    steps.push_back(
        {.kind = Kind::input, .name = graph.values[id].name, .op = "input", .results = {id}});
  }
  const Wiring wiring(graph);
  std::vector<int> owners(graph.nodes.size(), -1);
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    if (owners[position] < 0) {
      Step& step = steps.emplace_back(step_at(graph, position, apart[position]));
      if (step.kind == Kind::layer || step.kind == Kind::computes)
        add_epilogue(graph, wiring, apart, step);
      for (const int member : step.nodes) owners[member] = static_cast<int>(steps.size()) - 1;
    }
    const Node& node = graph.nodes[position];
    const int owner = owners[position];
    for (const ValueId id : node.inputs) {
      if (id != no_value) readers[id].push_back(owner);
    }
    for (const ValueId id : node.outputs) {
      if (id != no_value) producer[id] = owner;
    }
  }
}

Graph Network::current() const {
  Graph copy = graph;
  for (const Step& step : steps) {
    if (!step.layer) continue;
    const LayerConstants& layer = *step.layer;
    copy.nodes[step.nodes[0]].inputs[1] = copy.add_constant(layer.weights, step.name + "_weight");
    if (layer.bias.empty()) continue;
    const Tensor bias = Tensor::of({std::ssize(layer.bias)}, layer.bias);
    set_input(copy.nodes[step.bias_node], step.bias_input,
              copy.add_constant(bias, step.name + "_bias"));
  }
  return copy;
}

ValueIds Network::tensors() const {
  ValueIds ids;
  for (const Step& step : steps) ids.insert(ids.end(), step.results.begin(), step.results.end());
  return ids;
}

}  // namespace skerry::quantization
