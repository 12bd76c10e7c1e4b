#include "core/base/dtype.h"
#include "tools/commands/common/model_report.h"
#include "tools/commands/compile/compilation.h"
#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/report/json.h"

namespace skerry {
namespace {

Json ports_json(const std::vector<cortex_m::Port>& ports) {
  Json list = Json::array();
  for (const cortex_m::Port& port : ports) {
    list.push_back({{"name", port.name},
                    {"dtype", name_of(port.quant.dtype)},
                    {"shape", port.shape},
                    {"scale", port.quant.scale()},
                    {"zero", port.quant.zero_point()}});
  }
  return list;
}

Json call_json(const cortex_m::Call& call) {
  return {{"name", call.name}, {"op", call.label}, {"kernel", call.kernel}, {"macs", call.macs}};
}

Json sizes_json(const cortex_m::CompiledFirmware& c) {
  Json json = {{"sram_size", c.size.ram()},
               {"flash_size", c.size.flash()},
               {"arena_bytes", c.size.arena},
               {"stack_bytes", c.size.stack},
               {"weight_bytes", c.size.constants},
               {"code_bytes", c.size.code},
               {"dead_channels", c.dead_channels},
               {"band_macs", c.extra_macs},
               {"inputs", ports_json(c.plan.inputs)},
               {"outputs", ports_json(c.plan.outputs)},
               {"layers", Json::array()}};
  const Ints use = c.arena.use();
  for (std::size_t i = 0; const cortex_m::Call& call : c.plan.calls) {
    Json layer = call_json(call);
    layer["weight_bytes"] = weight_bytes(c.plan, call);
    layer["arena_bytes"] = use[i++];
    json["layers"].push_back(std::move(layer));
  }
  return json;
}

}  // namespace

void write_json(const CompileResult& result, Sink out) {
  const cortex_m::FirmwarePlan& plan = result.compiled.plan;
  Json json = json_of(verdict_of(result.findings));
  json.update({{"format_version", 1}, {"target", plan.target->name}, {"name", plan.name}});
  json.update(sizes_json(result.compiled));
  json["subgraphs"].push_back({{"device", plan.target->name}, {"nodes", result.nodes}});
  json["quantization"] = json_of(result.findings);
  write(json, out);
}

void write_json(const FitResult& result, Sink out) {
  const cortex_m::CompiledFirmware& c = result.compiled;
  const std::string& problem = result.problem.empty() ? c.shortfall : result.problem;
  Json target = {{"name", result.target->name},
                 {"runs", result.runs()},
                 {"fits", result.runs() && c.shortfall.empty()},
                 {"estimated", result.from_made_up_samples},
                 {"problem", problem.empty() ? Json() : Json(problem)},
                 {"unsupported", Json::array()}};
  for (const auto& [name, op, reason] : c.refusals)
    target["unsupported"].push_back({{"name", name}, {"op", op}, {"reason", reason}});
  if (result.runs()) target.update(sizes_json(c));
  Json json = json_of(result.model);
  json["target"] = std::move(target);
  write(json, out);
}

void write_json(const QemuResult& result, Sink out) {
  Json json = {{"device", "qemu"},
               {"target", result.target->name},
               {"machine", result.machine},
               {"inputs", Json::array()},
               {"instructions", result.instructions},
               {"peak_memory_bytes", result.ram_bytes},
               {"stack_bytes", result.stack_bytes},
               {"flash_bytes", result.flash_bytes},
               {"profile", {{"layers", Json::array()}}}};
  for (const InputShape& input : result.inputs) json["inputs"].push_back(input_json(input));
  for (const auto& [call, count] : result.steps) {
    Json layer = call_json(call);
    layer["instructions"] = count;
    json["profile"]["layers"].push_back(std::move(layer));
  }
  write(json, out);
}

void write_json(const TargetsResult& /*result*/, Sink out) {
  Json json;
  for (const Target& target : targets()) {
    json["targets"].push_back({{"name", target.name},
                               {"alias", target.alias.empty() ? Json() : Json(target.alias)},
                               {"summary", target.summary},
                               {"produces", target.produces}});
  }
  write(json, out);
}

}  // namespace skerry
