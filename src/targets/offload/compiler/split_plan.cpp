#include "targets/offload/compiler/split_plan.h"

#include "targets/common/plan_json.h"

namespace skerry::offload {

using plan_json::Json;

void to_json(Json& json, const Port& port) {
  json = {{"name", port.name},
          {"shape", port.shape ? Json(*port.shape) : Json()},
          {"dtype", name_of(port.quant.dtype)},
          {"scales", port.quant.scales},
          {"zero", port.quant.zero_point()},
          {"layer", port.layer}};
}

void from_json(const Json& json, Port& port) {
  port = {.name = json.at("name"),
          .quant = {plan_json::dtype_named(json.at("dtype")),
                    json.at("scales").get<Floats>(),
                    {json.at("zero").get<Index>()}},
          .layer = json.at("layer")};
  if (!json.at("shape").is_null()) port.shape = json.at("shape").get<Shape>();
}

// The members' names are the keys in plan.json, so renaming one changes the stored format.
#define SKERRY_STORED(Type, ...)                                               \
  void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {           \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))   \
  }                                                                            \
  void from_json(const Json& nlohmann_json_j, Type& nlohmann_json_t) {         \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__)) \
  }

SKERRY_STORED(Cost, seconds, ddr_read, ddr_written)
SKERRY_STORED(LayerInfo, name, op, nodes, subgraph, reason, inputs, outputs, bits, macs, cost)
SKERRY_STORED(SubgraphInfo, device, nodes, inputs, outputs, file, macs, cost, copy_in_seconds,
              copy_out_seconds)
SKERRY_STORED(Rewrite, node, op, form)
SKERRY_STORED(Analysis, inputs, outputs, subgraphs, layers, rewrites, is_float, constant_bytes,
              scratch_bytes)
SKERRY_STORED(Stage, subgraph, is_offloaded, inputs, outputs, file, file_crc)

std::string plan_text(const SplitPlan& plan) {
  Json json = {{"fixed_point_rule", plan.target->accelerator().fixed_point_rule},
               {"model_crc", plan.model_crc},
               {"source", plan.source},
               {"stages", plan.stages}};
  json.update(Json(plan.analysis));
  return plan_json::write(*plan.target, json);
}

SplitPlan plan_from(const Target& target, const Json& json) {
  return {&target, json.at("model_crc"), json.at("source"),
          json.at("stages").get<std::vector<Stage>>(), json.get<Analysis>()};
}

}  // namespace skerry::offload
