#include "train/artifacts/artifact_generator.h"

#include <algorithm>
#include <set>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/builder.h"
#include "core/graph/order.h"
#include "core/passes/portable/portable.h"
#include "train/model/graph_queries.h"
#include "train/model/separate_weights.h"

namespace skerry::training {
namespace {

using Loss = ArtifactRequest::Loss;
using Names = std::set<std::string>;

std::string unused_name(const Graph& graph, std::string name) {
  while (find_value(graph, name) != no_value) name += '_';
  return name;
}

/// Gives the names of the running statistics. They are overwritten in place, so where the exporter
/// merged equal ones, each layer first gets its own copy.
Names own_statistics(Graph& graph) {
  Names names;
  const std::vector<int> uses = count_uses(graph);
  for (Node& node : graph.nodes) {
    for (int i = 3; i <= 4 && node.op == Op::BatchNormalization && node.input(i) != no_value; ++i) {
      ValueId source = node.inputs[i];
      for (auto other = graph.nodes.rbegin(); other != graph.nodes.rend(); ++other) {
        if (other->op == Op::Identity && other->output() == source) source = other->input(0);
      }
      if (source == no_value || graph.values[source].role != Role::constant) continue;
      if (source != node.inputs[i] || uses[source] > 1) {
        node.inputs[i] = graph.add_constant(graph.values[source].data.clone(),
                                            unused_name(graph, graph.values[node.inputs[i]].name));
      }
      names.insert(graph.values[node.inputs[i]].name);
    }
  }
  return names;
}

/// For each value, whether it configures an operator, as a shape or a ratio does. It must stay
/// constant for the operator to be differentiated.
std::vector<bool> find_settings(const Graph& graph) {
  std::vector<bool> settings = mapped(graph.values, [](const Value& value) {
    return value.type.dtype == DType::i64 || value.type.dtype == DType::boolean;
  });
  for (const Node& node : graph.nodes) {
    if (node.op != Op::Dropout && node.op != Op::Resize && node.op != Op::Upsample) continue;
    for (std::size_t i = 1; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != no_value) settings[node.inputs[i]] = true;
    }
  }
  return settings;
}

/// Moves the parameters from the graph into a checkpoint. They become its last inputs.
Checkpoint take_parameters(Model& model, const ArtifactRequest& request, Progress& progress) {
  Graph& graph = model.graph;
  const Names trainable(request.trainable.begin(), request.trainable.end());
  const Names statistics = own_statistics(graph);
  Names listed = trainable;
  for (const std::string& name : request.frozen) {
    require(!trainable.contains(name), "'{}' cannot be both frozen and trained", name);
    listed.insert(name);
  }
  for (const std::string& name : listed) {
    const ValueId id = find_value(graph, name);
    require(id != no_value && graph.values[id].role == Role::constant,
            "it has no initializer named '{}'", name);
  }
  Checkpoint checkpoint;
  Strings left_out;
  const std::vector<bool> settings = find_settings(graph);
  for (ValueId id = 0; id < std::ssize(settings); ++id) {
    Value& value = graph.values[id];
    const std::string name = value.name;
    if (!listed.contains(name) && !statistics.contains(name)) continue;
    const Tensor data = value.owned_data();
    require(!trainable.contains(name) || settings[id] || statistics.contains(name) ||
                !(is_half(data.dtype()) || data.dtype() == DType::f64),
            "'{}' is {}, but only float32 can be trained; export the model in float32, or list "
            "that in frozen_params",
            name, data.dtype());
    const bool can_train =
        data.dtype() == DType::f32 && !settings[id] && !statistics.contains(name);
    if (trainable.contains(name) && !can_train) left_out.push_back(name);
    (trainable.contains(name) && can_train ? checkpoint.trainable : checkpoint.frozen)
        .push_back({name, data});
    if (settings[id]) {
      value.name.clear();
      graph.add_input(name, type_of(data));
    } else {
      value = {name, Role::input, type_of(data)};
      graph.inputs.push_back(id);
    }
    auto& shape = model.info.inputs.emplace_back(ValueInfo{name, data.dtype()}).shape.emplace();
    for (const Index size : data.shape()) shape.push_back({size});
  }
  if (!left_out.empty()) {
    progress.warn(
        format("running statistics, settings and quantized weights have no gradient, "
               "and so are frozen: {}",
               join(left_out)));
  }
  require(!checkpoint.trainable.empty(), "requires_grad names no weight that can be trained");
  return checkpoint;
}

/// Gives the value that holds the labels. If the model has none of that name, this adds an input
/// that fits the scores.
Var labels_for(Model& model, Builder& b, const Strings& loss_inputs, bool are_classes) {
  const std::string name = loss_inputs.size() > 1 ? loss_inputs[1]
                           : are_classes          ? "labels"
                                                  : "target";
  if (const ValueId id = find_value(model.graph, name); id != no_value) return b.var(id);
  const auto declared = std::ranges::find(model.info.outputs, loss_inputs[0], &ValueInfo::name);
  ValueInfo info = {name, are_classes ? DType::i64 : DType::f32};
  if (declared != model.info.outputs.end()) info.shape = declared->shape;
  if (info.shape && are_classes) {
    require(info.shape->size() >= 2, "the scores '{}' should have a batch axis and a class axis",
            loss_inputs[0]);
    info.shape->erase(info.shape->begin() + 1);
  }
  model.info.inputs.push_back(info);
  return b.input(name, {info.dtype});
}

Var loss_of(Loss loss, Var x, Var labels) {
  const auto mean = [](Var v) { return call(Op::ReduceMean, {v}, {{"keepdims", 0}}); };
  const auto number = [&](double v) { return x.builder->scalar(v, DType::f32); };
  switch (loss) {
    case Loss::cross_entropy: return call(Op::SoftmaxCrossEntropyLoss, {x, labels});
    case Loss::mse: return mean(call(Op::Pow, {x - labels, number(2)}));
    case Loss::l1: return mean(call(Op::Abs, {x - labels}));
    default: break;
  }
  // This form of the cross entropy cannot overflow.
  const Var tail = call(Op::Exp, {call(Op::Neg, {call(Op::Abs, {x})})});
  return mean(call(Op::Max, {x, number(0)}) - x * labels + call(Op::Log, {tail + number(1)}));
}

/// Gives a copy of `model` that has the loss and the additional outputs in place of its own.
Model with_loss(Model model, const ArtifactRequest& request) {
  Strings outputs = request.loss_inputs;
  if (outputs.empty()) outputs = mapped(model.info.outputs, &ValueInfo::name);
  Graph& graph = model.graph;
  if (request.loss != Loss::none) {
    const bool are_classes = request.loss == Loss::cross_entropy;
    require(outputs.size() <= (are_classes && request.loss_inputs.empty() ? 1U : 2U),
            "the loss cannot take all of {}; name the scores in loss_input_names", join(outputs));
    Builder b(graph);
    const Var scores = b.var(find_value(graph, outputs[0]));
    require(static_cast<bool>(scores), "it has no tensor named '{}'", outputs[0]);
    const Var loss = loss_of(request.loss, scores, labels_for(model, b, outputs, are_classes));
    outputs = {graph.values[loss.id].name = unused_name(graph, "loss")};
  }
  outputs.insert(outputs.end(), request.additional_outputs.begin(),
                 request.additional_outputs.end());
  select_outputs(model, outputs, "it");
  return model;
}

/// The model's own outputs keep their names, since the export asks for them by name.
void make_eval_graph(Model& model, const ModelInfo& original, const Backend& host) {
  Graph& graph = model.graph;
  enter_inference_mode(graph);
  for (const ValueInfo& output : original.outputs)
    graph.outputs.push_back(find_value(graph, output.name));
  passes::make_portable(graph, {.host = host, .optimize = false});
  for (auto output = original.outputs.rbegin(); output != original.outputs.rend(); ++output) {
    Value& value = graph.values[graph.outputs.back()];
    if (value.role == Role::computed) value.name = output->name;
    graph.outputs.pop_back();
  }
  fit_opset(model);
}

/// Gives the labels, which are the last input, the sizes of the scores.
void type_labels(Model& model, Model plain, const ArtifactRequest& request, const Backend& host) {
  if (model.info.inputs.size() == plain.info.inputs.size()) return;
  if (!request.loss_inputs.empty())
    plain.graph.outputs = {find_value(plain.graph, request.loss_inputs[0])};
  enter_inference_mode(plain.graph);
  passes::make_portable(plain.graph, {.host = host, .optimize = false});
  std::optional<Dims> dims = plain.graph.values[plain.graph.outputs[0]].type.dims;
  if (dims && dims->size() >= 2 && request.loss == Loss::cross_entropy)
    dims->erase(dims->begin() + 1);
  model.graph.values[model.graph.inputs.back()].type.dims = dims;
}

}  // namespace

Artifacts generate_artifacts(const Model& model, const ArtifactRequest& request,
                             Progress& progress) {
  ThreadPool pool(1);
  const auto host = make_cpu_backend(default_isa(), pool);
  Artifacts result;
  try {
    result.eval = with_loss(model, request);
    type_labels(result.eval, model, request, *host);
    result.checkpoint = take_parameters(result.eval, request, progress);
    result.training = result.eval;
    make_eval_graph(result.eval, model.info, *host);
    warn_of_double_softmax(result.eval, progress);
  } catch (const Error& error) {
    fail("cannot generate artifacts for {}: {}", model.source, error.what());
  }
  const Strings trainable = mapped(result.checkpoint.trainable, &NamedTensor::name);
  try {
    make_training_graph(result.training, trainable, *host);
  } catch (const NotYetKnown&) {
    fail(
        "cannot generate artifacts for {}: a gradient needs a size that the model leaves open. "
        "Export it with only the batch open, or train it as it is with `skerry train`",
        model.source);
  } catch (const Error& error) {
    fail(
        "cannot generate artifacts for {}: {}. `skerry train` takes the model as it is, and is "
        "not bound to ONNX Runtime's operators",
        model.source, error.what());
  }
  return result;
}

Model optimizer_graph(OptimizerSettings::Kind kind) {
  Model model = {"the optimizer"};
  Builder b(model.graph);
  const std::vector<Dimension> one = {{1}};
  const auto input = [&](const ValueInfo& info) {
    model.info.inputs.push_back(info);
    return b.input(info.name, {});
  };
  const auto list = [&](const std::string& name) { return input({name, DType::f32, {}, true}); };
  const Var rate = input({"learning_rate", DType::f32, one});
  const Var step = input({"step", DType::i64, one});
  const Var weights = list("params");
  const Var gradients = list("gradients");
  const Var first = list("first_order_moments");
  if (kind == OptimizerSettings::Kind::sgd) {
    model.graph.outputs = {call(Op::SGDOptimizerV2, {rate, weights, gradients}).id};
    model.info.outputs = {{"updated", DType::boolean, std::vector<Dimension>()}};
    return model;
  }
  const Attributes settings = {{"alpha", 0.9F},        {"beta", 0.999F}, {"epsilon", 1e-6F},
                               {"weight_decay", 0.0F}, {"adam_mode", 1}, {"correct_bias", 1}};
  const Vars inputs = {rate, step, weights, gradients, first, list("second_order_moments")};
  model.graph.outputs = {call(Op::AdamWOptimizer, inputs, settings).id};
  model.info.outputs = {{"updated", DType::boolean, one}};
  return model;
}

}  // namespace skerry::training
