#include "tools/report/json.h"
#include "tools/commands/compile/accelerator/report.h"

namespace skerry {
namespace {

using offload::Analysis;

Json ports_json(const std::vector<offload::Port>& ports) {
  return mapped(ports, [](const offload::Port& port) {
    return port_json(port.name, port.shape, port.quant, port.quant.is_quantized());
  });
}

Json cost_json(const offload::Cost& cost, const Analysis& analysis) {
  if (analysis.is_float) return nullptr;
  return {{"ms", milliseconds(cost.seconds)},
          {"ddr_read_bytes", cost.ddr_read},
          {"ddr_written_bytes", cost.ddr_written}};
}

Json estimate_json(const Analysis& analysis) {
  const std::optional<RunEstimate> estimate = estimate_of(analysis);
  if (!estimate) return nullptr;
  Json json = cost_json(estimate->total, analysis);
  json["batch"] = estimate->batch;
  json["frames_per_second"] = estimate->frames_per_second;
  json["accelerator_ms"] = milliseconds(estimate->accelerator_seconds);
  json["cpu_ms"] = milliseconds(estimate->cpu_seconds);
  json["copy_ms"] = milliseconds(estimate->copy_seconds);
  return json;
}

Json subgraph_json(const offload::SubgraphInfo& part, const Analysis& analysis) {
  Json cost = cost_json(part.cost, analysis);
  if (!cost.is_null()) {
    cost["copy_in_ms"] = milliseconds(part.copy_in_seconds);
    cost["copy_out_ms"] = milliseconds(part.copy_out_seconds);
  }
  return {{"device", part.device},
          {"nodes", part.nodes},
          {"file", part.file.empty() ? Json() : Json(part.file)},
          {"inputs", ports_json(part.inputs)},
          {"outputs", ports_json(part.outputs)},
          {"macs", part.macs},
          {"estimate", std::move(cost)}};
}

}  // namespace

Json times_json(const Analysis& analysis, std::span<const double> host_seconds) {
  const auto of_subgraph = [&](const auto& part) { return subgraph_json(part, analysis); };
  const auto of_layer = [&](const offload::LayerInfo& layer) -> Json {
    return {{"name", layer.name},         {"op", layer.op},
            {"subgraph", layer.subgraph}, {"bits", layer.bits},
            {"macs", layer.macs},         {"estimate", cost_json(layer.cost, analysis)}};
  };
  Json json = {{"offloaded_mac_share", analysis.offloaded_share()},
               {"estimate", estimate_json(analysis)},
               {"subgraphs", mapped(analysis.subgraphs, of_subgraph)},
               {"layers", mapped(analysis.layers, of_layer)}};
  for (std::size_t i = 0; i < host_seconds.size(); ++i)
    json["subgraphs"][i]["host_ms"] = milliseconds(host_seconds[i]);
  return json;
}

Json analysis_json(const Analysis& analysis) {
  const auto of_rewrite = [](const offload::Rewrite& rewrite) -> Json {
    return {{"name", rewrite.node}, {"op", rewrite.op}, {"form", rewrite.form}};
  };
  Json json = {{"sram_size", analysis.scratch_bytes},
               {"flash_size", analysis.constant_bytes},
               {"macs", macs_of(analysis)},
               {"inputs", ports_json(analysis.inputs)},
               {"outputs", ports_json(analysis.outputs)},
               {"fallbacks", json_of(fallbacks_of(analysis))},
               {"rewrites", mapped(analysis.rewrites, of_rewrite)}};
  json.update(times_json(analysis, {}));
  return json;
}

}  // namespace skerry
