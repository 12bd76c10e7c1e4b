#include "targets/offload/compiler/compiler.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "targets/common/checksum.h"

namespace skerry::offload {
namespace {

/// Describes tensors for reports. A quantized tensor gets the name of its float original, which the
/// user knows.
class Ports {
 public:
  Ports(const Model& model, const Partition& split) : graph_(model.graph) {
    for (const Node& node : graph_.nodes) {
      if (node.op == Op::QuantizeLinear) names_[node.output()] = name(node.input(0));
    }
    for (const Unit& unit : split.units) {
      for (const auto* operands : {&unit.layer.outputs, &unit.layer.inputs}) {
        for (const Operand& operand : *operands) {
          if (operand.quant.is_quantized()) quants_.try_emplace(operand.id, operand.quant);
        }
      }
      const bool gives_output = unit.only_converts() && unit.layer.op == Op::DequantizeLinear;
      if (gives_output && !unit.reads.empty() && !is_input(unit.reads[0]))
        names_[unit.reads[0]] = name(unit.writes[0]);
    }
  }

  /// Records which layer writes the unit's outputs. `layer` is -1 for a mere conversion, whose
  /// outputs are credited to the writer of its input.
  void add(const Unit& unit, int layer) {
    if (layer < 0 && !unit.reads.empty()) layer = of(unit.reads[0]).layer;
    for (const ValueId id : unit.writes) writers_[id] = layer;
  }

  Port of(ValueId id) const {
    const Type& type = graph_.values[id].type;
    Port port = {.name = name(id),
                 .quant = quants_.contains(id) ? quants_.at(id) : QuantParams{type.dtype},
                 .layer = writers_.contains(id) ? writers_.at(id) : -1};
    if (type.dims && all_known(*type.dims)) port.shape = to_shape(*type.dims);
    return port;
  }

  std::vector<Port> of(const ValueIds& ids) const {
    return mapped(ids, [&](ValueId id) { return of(id); });
  }

  std::vector<Port> of(const ValueIds& ids, const std::vector<ValueInfo>& declared) const {
    std::vector<Port> ports = of(ids);
    for (std::size_t i = 0; i < ports.size(); ++i) ports[i].name = declared[i].name;
    return ports;
  }

 private:
  bool is_input(ValueId id) const {
    return std::ranges::any_of(graph_.inputs,
                               [&](ValueId input) { return name(input) == name(id); });
  }

  std::string name(ValueId id) const {
    return names_.contains(id) ? names_.at(id) : graph_.values[id].name;
  }

  const Graph& graph_;
  std::map<ValueId, std::string> names_;
  std::map<ValueId, QuantParams> quants_;
  std::map<ValueId, int> writers_;
};

Strings keys_of(const Graph& graph, const ValueIds& ids) {
  return mapped(ids, [&](ValueId id) { return printable(graph.values[id].name); });
}

/// The width that a report shows. A layer on the CPU counts as float unless its weights are
/// quantized too, even if its inputs and outputs are.
int width_of(const Layer& layer, bool is_offloaded) {
  const QuantParams& written =
      layer.out().quant.is_quantized() ? layer.out().quant : layer.in(0).quant;
  const bool has_integer_weights = layer.in(1).is_constant() && layer.in(1).quant.is_quantized();
  return written.is_quantized() && (is_offloaded || has_integer_weights) ? bits_of(written.dtype)
                                                                         : 32;
}

}  // namespace

void describe(const Model& model, const Partition& split, std::span<const CompiledSubnet> binaries,
              SplitPlan& plan) {
  const Graph& graph = model.graph;
  const Accelerator& accelerator = plan.target->accelerator();
  const Rates& rates = accelerator.rates;
  Analysis& analysis = plan.analysis;
  Ports ports(model, split);
  for (std::size_t next = 0; const Part& part : split.parts) {
    const CompiledSubnet* binary =
        part.is_offloaded && !analysis.is_float ? &binaries[next++] : nullptr;
    const int number = static_cast<int>(analysis.subgraphs.size());
    const std::size_t first = analysis.layers.size();
    SubgraphInfo facts = {std::string(part.is_offloaded ? accelerator.device : cpu_device)};
    for (std::size_t i = 0; i < part.units.size(); ++i) {
      const Unit& unit = *part.units[i];
      const Layer& layer = unit.layer;
      const bool is_listed = part.is_offloaded || !layer.nodes.empty();
      ports.add(unit, is_listed ? static_cast<int>(analysis.layers.size()) : -1);
      if (!is_listed) continue;
      const Cost cost = binary != nullptr   ? binary->costs.at(i)
                        : analysis.is_float ? Cost()
                                            : cpu_cost(rates, layer);
      analysis.layers.push_back({layer.name, unit.label, layer.nodes, number, split.reason(unit),
                                 ports.of(unit.reads), ports.of(unit.writes),
                                 width_of(layer, part.is_offloaded), layer.macs(), cost});
      facts.nodes.insert(facts.nodes.end(), layer.nodes.begin(), layer.nodes.end());
      facts.macs += layer.macs();
      facts.cost += cost;
    }
    Stage& stage = plan.stages.emplace_back(-1, part.is_offloaded, keys_of(graph, part.inputs),
                                            keys_of(graph, part.outputs));
    if (analysis.layers.size() == first) continue;
    stage.subgraph = number;
    facts.inputs = ports.of(part.inputs);
    facts.outputs = ports.of(part.outputs);
    if (binary != nullptr) {
      facts.copy_in_seconds = rates.call_seconds + copy_seconds(rates, graph, part.inputs);
      facts.copy_out_seconds = copy_seconds(rates, graph, part.outputs);
      analysis.constant_bytes += binary->constant_bytes;
      analysis.scratch_bytes = std::max(analysis.scratch_bytes, binary->scratch_bytes);
    }
    if (binary != nullptr && !accelerator.extension.empty()) {
      const std::string suffix = binaries.size() == 1 ? "" : format("_{}", next - 1);
      stage.file = facts.file = format("model{}{}", suffix, accelerator.extension);
      stage.file_crc = crc_of(binary->bytes);
    }
    analysis.subgraphs.push_back(std::move(facts));
  }
  analysis.inputs = ports.of(graph.inputs, model.info.inputs);
  analysis.outputs = ports.of(graph.outputs, model.info.outputs);
}

}  // namespace skerry::offload
