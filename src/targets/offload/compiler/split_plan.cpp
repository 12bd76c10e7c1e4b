#include "targets/offload/compiler/split_plan.h"

#include "core/graph/hash_values.h"
#include "core/platform/files/blob.h"
#include "targets/common/checksum.h"
#include "targets/common/plan_json.h"

namespace skerry::offload {
namespace {

/// One CRC of a graph's structure, written as text, and one of its tensors' bytes.
struct GraphChecksums {
  std::uint32_t structure = 0;
  std::uint32_t numbers = 0;

  void add(std::string_view text) {
    structure = crc_of(text, crc_of(std::to_string(text.size()), structure));
  }

  void add(ByteSpan elements) { numbers = crc_of(as_text(elements), numbers); }

  template <class T>
  void add_plain(const T& value) {
    add(format("{}", value));
  }

  template <class T>
  void add_plain(const std::vector<T>& values) {
    add_plain(values.size());
    for (const T& value : values) add_plain(value);
  }

  void add_type(const Tensor& tensor) {
    add(name_of(tensor.dtype()));
    add_plain(tensor.shape());
  }

  void add_graph(const Graph& graph) {
    for (const Value& value : graph.values) {
      if (value.data.has_value()) hash_tensor(*this, value.data);
    }
    for (const Node& node : graph.nodes) {
      add(node.op.name());
      add_plain(node.inputs);
      add_plain(node.outputs);
      for (const Attribute& attribute : node.attributes) hash_attribute(*this, attribute);
    }
    add_plain(graph.inputs);
    add_plain(graph.outputs);
  }
};

}  // namespace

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

std::string fingerprint(const Model& model) {
  GraphChecksums sums;
  sums.add_graph(model.graph);
  for (const auto* ports : {&model.info.inputs, &model.info.outputs}) {
    for (const ValueInfo& port : *ports) sums.add(port.name);
  }
  return format("{:08x}{:08x}", sums.structure, sums.numbers);
}

}  // namespace skerry::offload
