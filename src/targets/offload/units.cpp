#include "targets/offload/units.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "core/graph/bare_model.h"
#include "core/graph/order.h"
#include "core/runtime/engine.h"
#include "quantize/model/roles.h"

namespace skerry::offload {
namespace {

/// The parameters of a QuantizeLinear or DequantizeLinear, if an `Operand` can have them.
std::optional<QuantParams> operand_params(const Graph& graph, const Node& node) {
  std::optional<QuantParams> quant = passes::quant_params_of(graph, node);
  if (!quant) return std::nullopt;
  const bool is_weight =
      passes::is_dequantize(node) && graph.values[node.input(0)].role == Role::constant;
  const auto is_usable = [](float scale) { return std::isnormal(scale) && scale > 0; };
  Ints& zeros = quant->zero_points;
  zeros.erase(std::ranges::unique(zeros).begin(), zeros.end());
  const bool suits = graph.values[node.input(1)].type.dtype == DType::f32 &&
                     is_integer(quant->dtype) && quant->block_size == 0 && zeros.size() == 1 &&
                     (is_weight || quant->is_per_tensor()) &&
                     std::ranges::all_of(quant->scales, is_usable);
  return suits ? quant : std::nullopt;
}

Operand operand_of(const Graph& graph, ValueId id, std::string& flaw) {
  if (id == no_value) return {};
  const Value& value = graph.values[id];
  Operand operand = {.id = id, .name = value.name, .quant = {value.type.dtype}};
  if (value.role == Role::constant) operand.data = value.data;
  if (value.type.concrete() && value.type.dtype != DType::sequence) {
    operand.shape = to_shape(*value.type.dims);
    if (operand.size() == 0) flaw = "one of its tensors is empty";
  } else {
    flaw = "its sizes are not known before it runs";
  }
  return operand;
}

void list_values(Unit& unit) {
  unit.reads = unit.writes = {};
  for (const Operand& input : unit.layer.inputs) {
    if (input && !input.is_constant()) unit.reads.push_back(input.id);
  }
  for (const Operand& output : unit.layer.outputs) {
    if (output) unit.writes.push_back(output.id);
  }
}

struct UnitFinder {
  std::vector<Unit> find() && {
    std::vector<Unit> units;
    for (const Node& node : graph.nodes) {
      if (taken.contains(&node)) continue;
      const std::optional<QuantParams> converts = operand_params(graph, node);
      const bool is_shared = converts && passes::is_dequantize(node) &&
                             std::ranges::count(graph.outputs, node.output()) == 0;
      if (is_shared) continue;
      Unit& unit = units.emplace_back(unit_of(graph, node));
      for (Operand& input : unit.layer.inputs) input = integers_behind(input.id, unit);
      converts ? make_conversion(node, *converts, unit) : add_epilogues(node, unit);
      list_values(unit);
    }
    return units;
  }

  /// The operand for `id`, or for the integers that it is dequantized from.
  Operand integers_behind(ValueId id, Unit& unit) const {
    const Node* source = wiring.producer(id);
    const auto quant = source != nullptr && passes::is_dequantize(*source)
                           ? operand_params(graph, *source)
                           : std::nullopt;
    Operand operand = operand_of(graph, quant ? source->input(0) : id, unit.flaw);
    if (quant) operand.quant = *quant;
    return operand;
  }

  static void make_conversion(const Node& node, const QuantParams& quant, Unit& unit) {
    Layer& layer = unit.layer;
    layer.nodes.clear();
    layer.attributes = {};
    layer.inputs.resize(1);
    if (!passes::is_quantize(node)) return;
    layer.outputs[0].quant = quant;
    if (layer.in(0).quant.is_quantized()) unit.label = (layer.op = Op::Identity).text();
  }

  /// Whether `next`, if it is an Add, has an operand that the back ends can take as a bias: a
  /// constant with a number for each of `columns`.
  bool suits_as_bias(const Node& next, Index columns) const {
    Unit unused;
    return next.op != Op::Add || std::ranges::any_of(next.inputs, [&](ValueId id) {
             const Operand bias = integers_behind(id, unused);
             return bias.is_constant() && bias.rank() > 0 && bias.size() == columns;
           });
  }

  /// Joins the bias, the clamps and the quantization that follow the node.
  void add_epilogues(const Node& node, Unit& unit) {
    using quantization::Kind;
    Layer& layer = unit.layer;
    const Kind kind = quantization::role_of(node.op).kind;
    const bool can_fuse =
        (kind == Kind::layer || kind == Kind::computes || layer.in(0).quant.is_quantized()) &&
        layer.outputs.size() == 1 && !apart.contains(node.name);
    const bool takes_bias =
        node.op == Op::MatMul && layer.in(1).is_constant() && layer.out().rank() > 0;
    const Index columns = takes_bias ? layer.out().shape.back() : 0;
    const auto accepts = [&](const Node& next) {
      return passes::is_quantize(next)
                 ? operand_params(graph, next).has_value()
                 : can_fuse && !apart.contains(next.name) && suits_as_bias(next, columns);
    };
    for (Operand& output : layer.outputs) {
      if (!output) continue;
      const passes::MatchedEpilogue epilogue =
          passes::match_epilogue(graph, wiring, output.id, columns, accepts);
      if (epilogue.bias != no_value) layer.inputs.push_back(integers_behind(epilogue.bias, unit));
      for (const Node* next : epilogue.nodes) {
        taken.insert(next);
        unit.label += "+" + next->op.text();
        layer.nodes.push_back(next->name);
      }
      taken.insert(epilogue.quantize);
      layer.clamp = layer.clamp.then(epilogue.clamp);
      output = operand_of(graph, epilogue.result.id, unit.flaw);
      output.quant = epilogue.result.quant;
    }
  }

  const Graph& graph;
  const std::set<std::string>& apart;
  Wiring wiring{graph};
  std::set<const Node*> taken;
};

void dequantize_constants(Graph& graph) {
  const auto is_fixed = [&](ValueId id) {
    return id == no_value || graph.values[id].role == Role::constant;
  };
  const auto gives_constant = [&](const Node& node) {
    return node.op == Op::DequantizeLinear && std::ranges::all_of(node.inputs, is_fixed);
  };
  ValueIds ids;
  for (const Node& node : graph.nodes) {
    if (gives_constant(node)) ids.push_back(node.output());
  }
  if (ids.empty()) return;
  const Tensors reals =
      Engine(bare_model(part_of(graph, {}, ids), "the model"), {.threads = 1}).run({});
  std::erase_if(graph.nodes, gives_constant);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    graph.values[ids[i]].role = Role::constant;
    graph.values[ids[i]].data = reals[i];
  }
}

}  // namespace

std::vector<Unit> find_units(const Graph& graph, const std::set<std::string>& apart) {
  return UnitFinder{graph, apart}.find();
}

Unit unit_of(const Graph& graph, const Node& node) {
  Unit unit = {{node.name, node.op, node.attributes, {node.name}}, node.op.text()};
  const auto operand = [&](ValueId id) { return operand_of(graph, id, unit.flaw); };
  unit.layer.inputs = mapped(node.inputs, operand);
  unit.layer.outputs = mapped(node.outputs, operand);
  const std::optional<passes::Clamp> clamp = passes::match_clamp(graph, node);
  unit.layer.clamp = clamp.value_or(passes::Clamp());
  if (!clamp && node.op == Op::Clip) unit.flaw = "its bounds are not two constants in order";
  list_values(unit);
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

Graph unrounded(Graph graph) {
  dequantize_constants(graph);
  std::map<ValueId, const Node*> roundings;
  for (Node& node : graph.nodes) {
    if (node.op == Op::QuantizeLinear) roundings[node.output()] = &node;
    if (node.op != Op::DequantizeLinear || !roundings.contains(node.input(0))) continue;
    const Node& quantize = *roundings[node.input(0)];
    const std::optional<QuantParams> quant = passes::quant_params_of(graph, quantize);
    const bool clips = quant && quant->is_per_tensor() && is_integer(quant->dtype);
    node.op = clips ? Op::Clip : Op::Identity;
    node.opset = newest_opset;
    node.attributes = {};
    node.inputs = {quantize.input(0)};
    if (!clips) continue;
    const DType dtype = graph.values[quantize.input(0)].type.dtype;
    const auto [low, high] = quant->real_range();
    for (const double end : {low, high})
      node.inputs.push_back(graph.add_constant(scalar_tensor(end, dtype)));
  }
  prune(graph);
  return graph;
}

}  // namespace skerry::offload
