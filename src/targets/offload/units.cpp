#include "targets/offload/units.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/graph/order.h"
#include "quantize/model/roles.h"
#include "targets/common/wiring.h"

namespace skerry::offload {
namespace {

const Tensor* constant_of(const Graph& graph, ValueId id) {
  const bool is_constant = id != no_value && graph.values[id].role == Role::constant;
  return is_constant ? &graph.values[id].data : nullptr;
}

/// That of a QuantizeLinear's result or a DequantizeLinear's input, if a `Coding` can tell it.
std::optional<Coding> coding_of(const Graph& graph, const Node& node) {
  const bool quantizes = node.op == Op::QuantizeLinear;
  if (!quantizes && node.op != Op::DequantizeLinear) return std::nullopt;
  const Value& numbers = graph.values[quantizes ? node.output() : node.input(0)];
  const Tensor* scales = constant_of(graph, node.input(1));
  const Tensor* zeros = constant_of(graph, node.input(2));
  if (scales == nullptr || scales->dtype() != DType::f32 || scales->size() == 0 ||
      (zeros == nullptr && node.input(2) != no_value) || !is_integer(numbers.type.dtype) ||
      node.attributes.integer("block_size", 0) != 0 ||
      (scales->size() > 1 && numbers.role != Role::constant)) {
    return std::nullopt;
  }
  const Ints points = zeros == nullptr ? Ints{0} : to_ints(*zeros);
  const auto values = scales->values<float>();
  if (std::ranges::count(points, points[0]) != std::ssize(points) ||
      !std::ranges::all_of(values, [](float scale) { return std::isnormal(scale) && scale > 0; })) {
    return std::nullopt;
  }
  const int axis = scales->size() == 1 ? 0 : static_cast<int>(node.attributes.integer("axis", 1));
  return Coding{numbers.type.dtype,
                {values.begin(), values.end()},
                static_cast<int>(points[0]),
                axis < 0 ? axis + numbers.type.rank() : axis};
}

Operand operand_of(const Graph& graph, ValueId id, std::string& flaw) {
  if (id == no_value) return {};
  const Value& value = graph.values[id];
  Operand operand = {.id = id, .name = value.name, .coding = {value.type.dtype}};
  if (value.role == Role::constant) operand.data = value.data;
  if (value.type.concrete() && value.type.dtype != DType::sequence) {
    operand.shape = to_shape(*value.type.dims);
    if (operand.size() == 0) flaw = "one of its tensors is empty";
  } else {
    flaw = "its sizes are not known before it runs";
  }
  return operand;
}

/// Narrows the layer's clamp by a Relu or Clip. False if that is neither, or has computed bounds.
bool add_clamp(const Graph& graph, const Node& node, Layer& layer) {
  if (node.op != Op::Relu && node.op != Op::Clip) return false;
  std::array<float, 2> bounds = {node.op == Op::Relu ? 0 : Layer().low, Layer().high};
  for (const int i : {1, 2}) {
    if (node.input(i) == no_value) continue;
    const Tensor* bound = constant_of(graph, node.input(i));
    if (bound == nullptr || bound->size() != 1) return false;
    bounds[i - 1] = static_cast<float>(to_doubles(*bound)[0]);
  }
  if (!(bounds[0] <= bounds[1])) return false;
  layer.low = std::clamp(layer.low, bounds[0], bounds[1]);
  layer.high = std::clamp(layer.high, bounds[0], bounds[1]);
  return true;
}

class Finder {
 public:
  Finder(const Graph& graph, const std::set<std::string>& apart)
      : graph_(graph), apart_(apart), wiring_(graph) {}

  std::vector<Unit> find() && {
    std::vector<Unit> units;
    for (const Node& node : graph_.nodes) {
      if (taken_.contains(&node)) continue;
      const bool converts = coding_of(graph_, node).has_value();
      const bool is_shared = converts && node.op == Op::DequantizeLinear &&
                             std::ranges::count(graph_.outputs, node.output()) == 0;
      if (is_shared) continue;
      Unit& unit = units.emplace_back(unit_of(graph_, node));
      for (Operand& input : unit.layer.inputs) see_through(input, unit);
      converts ? make_conversion(node, unit) : grow(node, unit);
      list_values(unit);
    }
    return units;
  }

  static void list_values(Unit& unit) {
    unit.reads = unit.writes = {};
    for (const Operand& input : unit.layer.inputs) {
      if (input && !input.is_constant()) unit.reads.push_back(input.id);
    }
    for (const Operand& output : unit.layer.outputs) {
      if (output) unit.writes.push_back(output.id);
    }
  }

 private:
  /// Replaces what a DequantizeLinear gives by what that reads.
  void see_through(Operand& operand, Unit& unit) const {
    const Node* source = wiring_.producer(operand.id);
    if (source == nullptr || source->op != Op::DequantizeLinear) return;
    if (const std::optional<Coding> coding = coding_of(graph_, *source)) {
      operand = operand_of(graph_, source->input(0), unit.flaw);
      operand.coding = *coding;
    }
  }

  void make_conversion(const Node& node, Unit& unit) const {
    Layer& layer = unit.layer;
    layer.nodes.clear();
    layer.attributes = {};
    layer.inputs.resize(1);
    if (node.op != Op::QuantizeLinear) return;
    layer.outputs[0].coding = coding_of(graph_, node).value_or(Coding());
    if (layer.in(0).coding.is_quantized()) unit.label = (layer.op = Op::Identity).text();
  }

  /// Takes `next` as the bias of a MatMul, if it adds a constant for each column.
  bool add_bias(const Node& next, Unit& unit) const {
    Layer& layer = unit.layer;
    if (unit.label != "MatMul" || next.op != Op::Add || !layer.in(1).is_constant()) return false;
    Operand bias = operand_of(graph_, next.input(next.input(0) == layer.out().id), unit.flaw);
    see_through(bias, unit);
    if (!bias.is_constant() || bias.rank() == 0 || bias.rank() > layer.out().rank() ||
        bias.size() != layer.out().shape.back() || bias.size() != bias.shape.back()) {
      return false;
    }
    layer.inputs.push_back(std::move(bias));
    return true;
  }

  /// Joins the bias, the clamps and the quantization that follow the node.
  void grow(const Node& node, Unit& unit) {
    using quantization::Kind;
    Layer& layer = unit.layer;
    const Kind kind = quantization::role_of(node.op).kind;
    const bool can_join =
        kind == Kind::layer || kind == Kind::computes || layer.in(0).coding.is_quantized();
    while (can_join && layer.outputs.size() == 1 && !apart_.contains(node.name)) {
      const Node* next = wiring_.sole_reader(layer.out().id);
      if (next == nullptr || apart_.contains(next->name)) break;
      const bool clamps = next->input(0) == layer.out().id && add_clamp(graph_, *next, layer);
      if (!clamps && !add_bias(*next, unit)) break;
      taken_.insert(next);
      unit.label += "+" + next->op.text();
      layer.nodes.push_back(next->name);
      layer.outputs[0] = operand_of(graph_, next->output(), unit.flaw);
    }
    for (Operand& output : layer.outputs) {
      const Node* next = wiring_.sole_reader(output.id);
      if (next == nullptr || next->op != Op::QuantizeLinear) continue;
      if (const std::optional<Coding> coding = coding_of(graph_, *next)) {
        taken_.insert(next);
        output = operand_of(graph_, next->output(), unit.flaw);
        output.coding = *coding;
      }
    }
  }

  const Graph& graph_;
  const std::set<std::string>& apart_;
  Wiring wiring_;
  std::set<const Node*> taken_;
};

}  // namespace

std::vector<Unit> find_units(const Graph& graph, const std::set<std::string>& apart) {
  return Finder(graph, apart).find();
}

Unit unit_of(const Graph& graph, const Node& node) {
  Unit unit = {{node.name, node.op, node.attributes, {node.name}}, node.op.text()};
  for (const ValueId id : node.inputs)
    unit.layer.inputs.push_back(operand_of(graph, id, unit.flaw));
  for (const ValueId id : node.outputs)
    unit.layer.outputs.push_back(operand_of(graph, id, unit.flaw));
  if (!add_clamp(graph, node, unit.layer) && node.op == Op::Clip)
    unit.flaw = "its bounds are not two constants in order";
  Finder::list_values(unit);
  return unit;
}

Subnet subnet_of(std::span<const Unit* const> units, const ValueIds& inputs,
                 const ValueIds& outputs) {
  Subnet subnet;
  std::map<ValueId, Operand> seen;
  for (const Unit* unit : units) {
    subnet.layers.push_back(unit->layer);
    for (const auto* operands : {&unit->layer.inputs, &unit->layer.outputs}) {
      for (const Operand& operand : *operands) seen.try_emplace(operand.id, operand);
    }
  }
  for (const ValueId id : inputs) subnet.inputs.push_back(seen.at(id));
  for (const ValueId id : outputs) subnet.outputs.push_back(seen.at(id));
  return subnet;
}

Graph part_of(Graph graph, const ValueIds& inputs, const ValueIds& outputs) {
  std::map<ValueId, ValueId> fed;
  graph.inputs.clear();
  for (const ValueId id : inputs) {
    // Symbols and tracked elements hold only together with the nodes that they came from.
    Type type = graph.values[id].type;
    type.elements.reset();
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (Dim& size = (*type.dims)[axis]; !size.known()) size = Dim::fresh_symbol();
    }
    fed[id] = graph.add_input(graph.values[id].name, std::move(type));
  }
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) id = fed.contains(id) ? fed[id] : id;
  }
  graph.outputs = outputs;
  prune(graph);
  return graph;
}

}  // namespace skerry::offload
