#include "core/base/dtype.h"
#include "tools/commands/compile/offload/offload_tables.h"
#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/report/json.h"

namespace skerry {
namespace {

using offload::Analysis;

Json ports_json(const std::vector<offload::Port>& ports) {
  Json list = Json::array();
  for (const offload::Port& port : ports) {
    const QuantParams& quant = port.quant;
    list.push_back({{"name", port.name},
                    {"dtype", name_of(quant.dtype)},
                    {"shape", port.shape},
                    {"scale", quant.is_quantized() ? Json(quant.scale()) : Json()},
                    {"zero", quant.is_quantized() ? Json(quant.zero_point()) : Json()}});
  }
  return list;
}

Json cost_json(const offload::Cost& cost, const Analysis& analysis) {
  if (analysis.is_float) return nullptr;
  return {{"ms", milliseconds(cost.seconds)},
          {"ddr_read_bytes", cost.ddr_read},
          {"ddr_written_bytes", cost.ddr_written}};
}

Json estimate_json(const Analysis& analysis) {
  const std::optional<Estimate> estimate = estimate_of(analysis);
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

Json analysis_json(const Target& target, const Analysis& analysis) {
  Json json = {{"sram_size", analysis.scratch_bytes},
               {"flash_size", analysis.constant_bytes},
               {"macs", macs_of(analysis)},
               {"offloaded_mac_share", analysis.offloaded_share()},
               {"estimate", estimate_json(analysis)},
               {"notes", caveats(target, analysis)},
               {"inputs", ports_json(analysis.inputs)},
               {"outputs", ports_json(analysis.outputs)},
               {"subgraphs", Json::array()},
               {"fallbacks", Json::array()},
               {"rewrites", Json::array()},
               {"layers", Json::array()}};
  for (const auto& part : analysis.subgraphs)
    json["subgraphs"].push_back(subgraph_json(part, analysis));
  for (const auto& [name, op, reason] : fallbacks_of(analysis))
    json["fallbacks"].push_back({{"name", name}, {"op", op}, {"reason", reason}});
  for (const auto& [name, op, form] : analysis.rewrites)
    json["rewrites"].push_back({{"name", name}, {"op", op}, {"form", form}});
  for (const offload::LayerInfo& layer : analysis.layers) {
    json["layers"].push_back({{"name", layer.name},
                              {"op", layer.op},
                              {"subgraph", layer.subgraph},
                              {"bits", layer.bits},
                              {"macs", layer.macs},
                              {"estimate", cost_json(layer.cost, analysis)}});
  }
  return json;
}

}  // namespace

void write_json(const OffloadResult& result, Sink out) {
  const offload::SplitPlan& plan = result.plan;
  Json json = json_of(result.verdict());
  json.update({{"format_version", 1}, {"target", plan.target->name}});
  json["handover"] = result.handover.empty() ? Json() : Json(result.handover);
  json["files"] = result.files;
  json.update(analysis_json(*plan.target, plan.analysis));
  json["quantization"] = json_of(result.findings);
  if (result.findings) json["quantization"]["layers"] = json_of_layers(*result.findings);
  json["emulated_outputs"] = json_of(result.emulated);
  write(json, out);
}

void write_json(const OffloadFitResult& result, Sink out) {
  const bool runs = result.problem.empty();
  Json target = {{"name", result.target->name},
                 {"runs", runs},
                 {"fits", runs},
                 {"estimated", result.from_made_up_samples},
                 {"problem", runs ? Json() : Json(result.problem)},
                 {"unsupported", Json::array()}};
  if (runs) target.update(analysis_json(*result.target, result.analysis));
  Json json = json_of(result.model);
  json["target"] = std::move(target);
  write(json, out);
}

void write_json(const OffloadBenchResult& result, Sink out) {
  const offload::SplitPlan& plan = result.plan;
  Json analysis = analysis_json(*plan.target, plan.analysis);
  const std::vector<double>& seconds = result.times.subgraph_seconds;
  for (std::size_t i = 0; i < std::min(seconds.size(), plan.analysis.subgraphs.size()); ++i)
    analysis["subgraphs"][i]["host_ms"] = milliseconds(seconds[i]);
  analysis["notes"].push_back(host_remark);

  Json json = json_of(result.host);
  json["host_copy_ms"] = milliseconds(result.times.copy_seconds);
  json["target"] = plan.target->name;
  for (const char* key : {"offloaded_mac_share", "estimate", "subgraphs", "layers", "notes"})
    json[key] = std::move(analysis[key]);
  write(json, out);
}

}  // namespace skerry
