#include "targets/offload/compiler/compiler.h"

#include <algorithm>

#include "core/onnx/onnx.h"
#include "core/onnx/opsets.h"
#include "core/onnx/writer/writer.h"
#include "core/passes/portable/portable.h"
#include "quantize/model/network.h"
#include "quantize/place/placement.h"
#include "targets/common/checksum.h"
#include "targets/common/source_model.h"
#include "targets/offload/compiler/rewrites.h"

namespace skerry::offload {
namespace {

/// Runs the portable passes. They only fold constants, so one thread is enough.
struct PortablePasses {
  ThreadPool pool{1};
  std::unique_ptr<Backend> cpu_backend = make_cpu_backend(default_isa(), pool);
  const Backend& host = *cpu_backend;
  int opset = newest_opset;  ///< Operators that this opset lacks are expanded

  /// Normalizes the graph without folding any arithmetic, which could leave a float tensor inside a
  /// quantized layer.
  void normalize(Graph& graph) const {
    passes::make_portable(graph, {.host = host, .optimize = false, .opset = opset});
    passes::join_spelled_out(graph, {host, false});
  }

  /// Optimizes until nothing more folds, so that the quantizer later finds the same nodes by the
  /// same names.
  void optimize(Graph& graph) const {
    for (std::size_t before = 0; before != graph.nodes.size();) {
      before = graph.nodes.size();
      passes::make_portable(graph, {.host = host, .opset = opset});
      if (graph.nodes.size() > before) return;
    }
  }
};

int cap_of(const SplitOptions& options) {
  const int most = options.target.accelerator().max_subgraphs;
  const int cap = options.max_subgraphs.value_or(most);
  require(cap >= 0 && cap <= most, "{} takes at most {} subgraphs, but the cap is {}",
          options.target.name, most, cap);
  return cap;
}

void declare_outputs(Model& model) {
  for (std::size_t i = 0; i < model.info.outputs.size(); ++i) {
    const Type& type = model.graph.values[model.graph.outputs[i]].type;
    if (!type.dims || !type.concrete() || type.dtype == DType::sequence) continue;
    auto& shape = model.info.outputs[i].shape.emplace();
    for (const Dim size : *type.dims) shape.push_back({size.value()});
  }
}

void record_cpu_units(const Partition& split, const FallbackReasons& refusals,
                      PreparedSplit& prepared) {
  for (const Unit& unit : split.units) {
    const std::string& reason = split.reason(unit);
    prepared.offloads |= reason.empty();
    if (reason.empty()) continue;
    if (const auto refusal = refusals.find(unit.layer.name); refusal != refusals.end())
      prepared.forced_to_cpu.insert(*refusal);
    for (const std::string& name : unit.layer.nodes) {
      prepared.forced_to_cpu.try_emplace(
          name, name == unit.layer.name ? reason : "it ends a layer that falls back");
    }
  }
}

/// If the accelerator rejects a layer, adds it to `forced_to_cpu` and returns nothing.
std::optional<std::vector<CompiledSubnet>> compile_subnets(std::span<const Subnet> subnets,
                                                           const Accelerator& accelerator,
                                                           FallbackReasons& forced_to_cpu) {
  std::vector<CompiledSubnet> binaries;
  try {
    for (const Subnet& subnet : subnets) binaries.push_back(accelerator.compile(subnet));
  } catch (const LayerRejected& rejection) {
    require(forced_to_cpu.try_emplace(rejection.layer, rejection.reason).second,
            "the layer '{}': {}", rejection.layer, rejection.reason);
    return std::nullopt;
  }
  return binaries;
}

/// The opset to save the model in. It is the source's, but no newer than the vendor's tools read,
/// and new enough that the accelerator's operators need not be expanded.
int opset_for(const Accelerator& accelerator, const Model& model) {
  const int most = accelerator.vendor_tools->newest_opset;
  int opset = std::min(model.info.opset, most);
  for (const Node& node : model.graph.nodes) {
    const int first = onnx::first_opset_with(node.op);
    if (first <= most && accelerator.operators.contains(node.op)) opset = std::max(opset, first);
  }
  return opset;
}

void add_files(CompiledSplit& compiled, std::vector<CompiledSubnet> binaries,
               VendorExport description) {
  const SplitPlan& plan = compiled.plan;
  std::map<std::string, std::string>& files = compiled.files;
  for (std::size_t next = 0; const SubgraphInfo& subgraph : plan.analysis.subgraphs) {
    if (!subgraph.file.empty()) files[subgraph.file] = std::move(binaries[next++].bytes);
    if (!subgraph.is_offloaded())
      std::ranges::copy(subgraph.nodes, std::back_inserter(description.cpu_nodes));
  }
  const VendorTools* vendor_tools = plan.target->accelerator().vendor_tools;
  if (vendor_tools == nullptr || plan.analysis.is_float) return;
  VendorFiles exported = vendor_tools->export_files(description);
  files.merge(exported.files);
  compiled.vendor_remark = std::move(exported.remark);
  if (exported.model) compiled.model = std::move(*exported.model);
}

}  // namespace

PreparedSplit prepare(Model& model, const SplitOptions& options, Progress& progress) {
  const Accelerator& accelerator = options.target.accelerator();
  const int cap = cap_of(options);
  const VendorTools* vendor_tools = accelerator.vendor_tools;
  const PortablePasses passes = {.opset = vendor_tools != nullptr ? vendor_tools->newest_opset
                                                                  : newest_opset};
  Graph& graph = model.graph;
  PreparedSplit prepared = {fingerprint(model)};
  fix_shapes(model);
  for (Node& node : graph.nodes) node.name = quantization::name_of(graph, node);
  const quantization::OriginalNames original(graph);
  FallbackReasons refusals;
  if (options.is_quantized) {
    passes.normalize(graph);
    prepared.rewrites = rewrite_as_qdq(graph, {passes.host, false});
  } else {
    passes.optimize(graph);
    Progress silent;
    const FallbackReasons denied = denied_nodes(graph, original, options.denials, silent);
    Rewritten rewritten =
        rewrite_refused(graph, accelerator, options.denials, denied, {passes.host});
    prepared.rewrites = std::move(rewritten.done);
    refusals = std::move(rewritten.refusals);
    if (!prepared.rewrites.empty()) passes.optimize(graph);
  }
  declare_outputs(model);
  if (vendor_tools != nullptr && (options.is_quantized || !options.keeps_float)) {
    if (!options.is_quantized) vendor_tools->require_readable(graph);
    model.info.opset = opset_for(accelerator, model);
    prepared.graph = graph;
  }
  prepared.forced_to_cpu = denied_nodes(graph, original, options.denials, progress);
  if (!options.is_quantized)
    record_cpu_units(partition(graph, {accelerator, prepared.forced_to_cpu, cap}), refusals,
                     prepared);
  return prepared;
}

quantization::QuantizerConfig settings_for(const SplitOptions& options,
                                           const PreparedSplit& prepared,
                                           quantization::QuantizerConfig settings) {
  const Accelerator& accelerator = options.target.accelerator();
  require(std::ranges::count(accelerator.bits, 16) > 0 || !settings.asks_for_16_bits(),
          "{} computes in 8 bits only; to keep layers in float on the CPU, deny them",
          options.target.name);
  const quantization::Constraints asked =
      std::exchange(settings.constraints, accelerator.constraints);
  quantization::Constraints& rules = settings.constraints;
  rules.guards_probabilities = rules.quantizes_pixels = rules.always_headroom = true;
  rules.signed_activations |= asked.signed_activations;
  rules.symmetric_activations |= asked.symmetric_activations;
  rules.per_channel_weights &= asked.per_channel_weights;
  rules.power_of_two_scales |= asked.power_of_two_scales;
  rules.weight_bits = std::min(rules.weight_bits, asked.weight_bits);
  rules.wide_weight_bits = std::min(rules.wide_weight_bits, asked.wide_weight_bits);
  auto& operators = rules.operators.emplace();
  for (const auto& [op, limits] : accelerator.operators) {
    std::ranges::copy_if(accelerator.bits, std::back_inserter(operators[op]),
                         [&](int bits) { return quantization::exists(op, bits, asked); });
  }
  settings.denied_operators = settings.denied_nodes = {};
  for (const auto& [name, reason] : prepared.forced_to_cpu) settings.denied_nodes.push_back(name);
  return settings;
}

void keep_float_layers_on_cpu(quantization::Findings& findings, PreparedSplit& prepared) {
  for (quantization::LayerFinding& layer : findings.layers) {
    if (layer.bits != quantization::float_bits || layer.op == "input") continue;
    if (layer.reason == quantization::only_moves_floats) {
      prepared.forced_to_cpu.try_emplace(
          layer.name,
          "it only moves data that no offloaded layer writes or reads, so "
          "offloading it would just add copies and rounding");
    }
    const auto [forced_to_cpu, is_new] = prepared.forced_to_cpu.try_emplace(
        layer.name, format("it stays in float: {}", layer.reason));
    if (!is_new) layer.reason = forced_to_cpu->second;
  }
}

CompiledSplit compile(const Model& model, PreparedSplit prepared, const SplitOptions& options) {
  const Accelerator& accelerator = options.target.accelerator();
  const bool is_float = options.keeps_float && !options.is_quantized;
  CompiledSplit compiled = {.model = onnx_bytes(model)};
  compiled.plan = {.target = &options.target,
                   .source = std::move(prepared.source),
                   .analysis = {.rewrites = std::move(prepared.rewrites), .is_float = is_float}};

  // Split the very file that the folder keeps, loaded as a run will load it, so that the two cannot
  // disagree.
  Model stored = load_onnx(std::as_bytes(std::span(compiled.model)));
  PortablePasses().normalize(stored.graph);
  for (const int cap = cap_of(options);;) {
    const Partition split =
        partition(stored.graph, {accelerator, prepared.forced_to_cpu, cap, !is_float});
    std::vector<Subnet> subnets;
    for (const Part& part : split.parts) {
      if (part.is_offloaded && !is_float)
        subnets.push_back(subnet_of(part.units, part.inputs, part.outputs));
    }
    auto binaries = compile_subnets(subnets, accelerator, prepared.forced_to_cpu);
    if (!binaries) continue;
    describe(stored, split, *binaries, compiled.plan);
    add_files(compiled, std::move(*binaries), {model, prepared.graph, subnets, {}, cap});
    compiled.plan.model_crc = crc_of(compiled.model);
    return compiled;
  }
}

}  // namespace skerry::offload
