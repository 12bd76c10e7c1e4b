#include "tools/commands/inspect/command.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "core/ops/registry.h"
#include "core/runtime/engine.h"
#include "tools/commands/common/random_inputs.h"

namespace skerry {
namespace {

/// Constants of the other types are shapes, indices, masks and names.
bool holds_parameters(DType dtype) {
  return is_float(dtype) || (is_integer(dtype) && dtype != DType::i64);
}

void count(const Graph& graph, std::map<std::string, Index>& operators, InspectResult& result) {
  for (const Value& value : graph.values) {
    if (!holds_parameters(value.data.dtype())) continue;
    result.parameters += value.data.size();
    result.parameter_bytes += divide_up(value.data.size() * bits_of(value.data.dtype()), 8);
  }
  for (const Node& node : graph.nodes) {
    ++operators[node.op.text()];
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value)) {
        count(**body, operators, result);
      }
    }
  }
}

InspectResult::Cost cost_of(Model model, std::vector<InputShape> inputs, int threads,
                            const ChosenBackend& backend) {
  const Engine engine(
      std::move(model),
      {.threads = threads, .precision = backend.precision, .device = backend.device});
  Profile outline;
  try {
    outline = engine.outline(blank_inputs(inputs));
  } catch (const Error& error) {
    fail("{}{}", error.what(), assumptions_text(inputs));
  }
  InspectResult::Cost cost{.inputs = std::move(inputs),
                           .threads = engine.threads(),
                           .weight_bytes = static_cast<Index>(engine.weight_bytes()),
                           .arena_bytes = static_cast<Index>(outline.arena_bytes),
                           .complete = outline.complete};
  cost.placement = placement_of(outline.steps);
  cost.macs = cost.placement.macs;
  cost.steps = std::move(outline.steps);
  return cost;
}

/// Lists a model's inputs, outputs and operators, and plans one run to find its cost.
InspectResult describe_model(const InspectOptions& options, Progress& progress) {
  Model model = load_model(options.model);
  // A wrong `--shape` is the user's fault and fails. What follows are facts about the model.
  with_shapes(model.info.inputs, options.shapes);

  InspectResult result{.path = options.model,
                       .info = model.info,
                       .backend = open_backend(options.backend, progress)};
  std::map<std::string, Index> operators;
  count(model.graph, operators, result);
  std::vector<std::string> unsupported;
  for (const auto& [op, nodes] : operators) {
    result.operators.push_back({op, nodes, ops::find_definition(op) != nullptr});
    if (!result.operators.back().supported) unsupported.push_back(printable(op));
  }
  std::ranges::sort(result.operators, [](const auto& a, const auto& b) {
    return a.count != b.count ? a.count > b.count : a.op < b.op;
  });

  try {
    require(unsupported.empty(), "Skerry cannot run this model, as it does not support {}",
            join(unsupported));
    result.cost = cost_of(std::move(model), assume_shapes(result.info.inputs, options.shapes),
                          options.threads, result.backend);
  } catch (const Error& error) {
    result.problem = error.what();
  }
  return result;
}

}  // namespace

InspectResult inspect(const InspectOptions& options, Progress& progress) {
  InspectResult result = describe_model(options, progress);
  result.target = options.trial.target;
  if (result.target == nullptr) return result;

  CompileOptions trial = options.trial;
  trial.settings.threads = options.threads;
  Model model = load_onnx(options.model);
  const std::vector<InputShape> shapes = assume_shapes(model.info.inputs, options.shapes);
  result.fit = toolchain_of(*trial.target).fit(std::move(model), shapes, trial, progress);
  if (result.fit.report && result.fit.from_random_samples) {
    result.fit.report->caveats.emplace_back(
        "An estimate: the model was quantized to 8 bits on made-up samples. Real ones may widen "
        "layers.");
  }
  return result;
}

}  // namespace skerry
