#include "train/artifacts/artifacts.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/graph/builder.h"
#include "core/graph/order.h"
#include "core/passes/portable/portable.h"
#include "train/model/graph_queries.h"

namespace skerry::training {
namespace {

bool has(const Strings& names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

/// Drops the entries of both lists for which `unwanted(id, info)` holds.
template <class Unwanted>
void drop(ValueIds& ids, std::vector<ValueInfo>& infos, const Unwanted& unwanted) {
  ValueIds kept_ids;
  std::vector<ValueInfo> kept_infos;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (unwanted(ids[i], infos[i])) continue;
    kept_ids.push_back(ids[i]);
    kept_infos.push_back(infos[i]);
  }
  ids = std::move(kept_ids);
  infos = std::move(kept_infos);
}

void bind_parameters(Model& model, const Checkpoint& checkpoint, const Strings& changing) {
  drop(model.graph.inputs, model.info.inputs, [&](ValueId id, const ValueInfo& input) {
    const Tensor* data = checkpoint.find(input.name);
    if (data == nullptr) return false;
    Value& value = model.graph.values[id];
    require(data->dtype() == input.dtype &&
                !(value.type.dims && conflict(*value.type.dims, to_dims(data->shape()))),
            "the checkpoint is not that of {}: its '{}' is {}, but the model takes {}",
            model.source, input.name, type_text(*data), type_text(input));
    value = {input.name, has(changing, input.name) ? Role::state : Role::constant, type_of(*data),
             *data};
    return true;
  });
}

void give_shapes(Checkpoint& nominal, const Graph& graph) {
  for (auto* list : {&nominal.trainable, &nominal.frozen}) {
    for (NamedTensor& parameter : *list) {
      for (const ValueId id : graph.inputs) {
        const Value& input = graph.values[id];
        if (input.name == parameter.name && input.type.concrete() && parameter.tensor.size() == 0)
          parameter.tensor = Tensor::zeros(input.type.dtype, to_shape(*input.type.dims));
      }
    }
  }
}

void become(Node& node, const OpType& op, std::size_t outputs) {
  node.op = op;
  node.opset = newest_opset;
  node.outputs.resize(std::min(node.outputs.size(), outputs));
}

/// These losses take `ignore_index` as their fourth input.
void become_loss(Graph& graph, Node& node, const OpType& op, std::size_t outputs) {
  if (node.input(3) != no_value) {
    const Tensor* ignored = Builder(graph).var(node.input(3)).constant();
    require(ignored != nullptr && ignored->size() == 1,
            "the ignored label of {} should be one constant", describe(node));
    node.attributes.set({"ignore_index", to_ints(*ignored)[0]});
  }
  node.inputs.resize(3, no_value);
  become(node, op, outputs);
}

void become_dequantization(Builder& b, Node& node) {
  const Index low = node.attributes.integer("quant_min", 0);
  const Index high = node.attributes.integer("quant_max", 255);
  require(node.inputs.size() == 3 && (low == 0 || low == -128) && high == low + 255,
          "{} should round to 8 bits", describe(node));
  const Var zero = cast(b.var(node.input(2)), low == 0 ? DType::u8 : DType::i8);
  const Var scale = b.var(node.input(1));
  node.inputs = {call(Op::QuantizeLinear, {b.var(node.input(0)), scale, zero}).id, scale.id,
                 zero.id};
  node.attributes = {};
  become(node, Op::DequantizeLinear, 1);
}

/// Undoes the rewrites by which ONNX Runtime's forward pass serves its backward pass.
void restore_standard_operators(Graph& graph) {
  Builder b(graph);
  const std::vector<int> uses = count_uses(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    const OpType op = node.op;
    const auto is = [&](std::string_view name) {
      return op.name() == format("com.microsoft.{}", name);
    };
    if (is("ConcatTraining")) become(node, Op::Concat, 1);
    if (is("LSTMTraining")) become(node, Op::LSTM, 3);
    if (is("GRUTraining")) become(node, Op::GRU, 2);
    if (is("ReduceSumTraining")) become(node, Op::ReduceSum, 1);
    if (is("FakeQuant")) become_dequantization(b, node);
    if (is("SoftmaxCrossEntropyLossInternal"))
      become_loss(graph, node, Op::SoftmaxCrossEntropyLoss, 2);
    if (is("NegativeLogLikelihoodLossInternal") || is("NegativeLogLikelihoodLossInternal2"))
      become_loss(graph, node, Op::NegativeLogLikelihoodLoss, 1);
    // Statistics, masks and indices that nothing reads would rule out the fast kernels.
    if (is_normalization(op) || op == Op::MaxPool || op == Op::Dropout) {
      while (node.outputs.size() > 1 && uses[node.outputs.back()] == 0) node.outputs.pop_back();
    }
    graph.nodes.push_back(std::move(node));
  }
}

/// ONNX Runtime overwrites running statistics in place, though it lists them as frozen.
void update_statistics(Graph& graph, ForwardHalf& half) {
  for (const Node& node : graph.nodes) {
    for (int i = 1; i <= 2 && node.op == Op::BatchNormInternal; ++i) {
      const ValueId id = node.input(i + 2);
      if (id == no_value || node.output(i) == no_value) continue;
      const std::string& name = graph.values[id].name;
      if (!has(half.parameters, name) || has(half.changing, name)) continue;
      half.changing.push_back(name);
      graph.updates.push_back({id, node.output(i)});
    }
  }
}

}  // namespace

ForwardHalf forward_half(Model training, Checkpoint& checkpoint) {
  Graph& graph = training.graph;
  ModelInfo& info = training.info;
  Strings buffered;
  drop(graph.inputs, info.inputs, [&](ValueId, const ValueInfo& input) {
    const bool is_buffer = input.name.ends_with(buffer_suffix);
    if (is_buffer) buffered.push_back(input.name.substr(0, input.name.rfind(buffer_suffix)));
    return is_buffer || input.name == reset_input;
  });
  require(!buffered.empty(),
          "{} is not a training graph, since it sums no gradients; give the training_model.onnx "
          "that generate_artifacts wrote",
          training.source);
  drop(graph.outputs, info.outputs,
       [](ValueId, const ValueInfo& output) { return output.name.ends_with(flag_suffix); });
  require(!graph.outputs.empty(), "{} has no loss among its outputs", training.source);
  prune(graph);
  if (checkpoint.nominal) give_shapes(checkpoint, graph);

  ForwardHalf half;
  for (const ValueInfo& input : info.inputs) {
    const bool trains = has(buffered, input.name);
    // The caller's inputs come first.
    if (checkpoint.find(input.name) == nullptr) {
      require(!trains && half.parameters.empty(), "the checkpoint is not that of {}: it lacks '{}'",
              training.source, input.name);
      continue;
    }
    half.parameters.push_back(input.name);
    if (trains) half.trainable.push_back(input.name);
  }
  half.changing = half.trainable;
  update_statistics(graph, half);
  bind_parameters(training, checkpoint, half.changing);
  try {
    restore_standard_operators(graph);
    verify(graph);
  } catch (const Error& error) {
    fail("cannot train from {}: {}", training.source, error.what());
  }
  half.model = std::move(training);
  return half;
}

Model bind_eval_graph(Model eval, const Checkpoint& checkpoint, const Strings& changing) {
  require(std::ranges::count(eval.info.inputs, reset_input, &ValueInfo::name) == 0,
          "{} is a training graph, where the eval graph was expected", eval.source);
  bind_parameters(eval, checkpoint, changing);
  restore_standard_operators(eval.graph);
  return eval;
}

void select_outputs(Model& model, const Strings& names, std::string_view subject) {
  const std::vector<ValueInfo> declared = std::exchange(model.info.outputs, {});
  const ValueIds declared_ids = std::exchange(model.graph.outputs, {});
  for (const std::string& name : names) {
    const auto known = std::ranges::find(declared, name, &ValueInfo::name);
    const bool is_new = known == declared.end();
    const ValueId id =
        is_new ? find_value(model.graph, name) : declared_ids[known - declared.begin()];
    require(id != no_value, "{} has no tensor named '{}'", subject, name);
    model.graph.outputs.push_back(id);
    model.info.outputs.push_back(is_new ? ValueInfo{name} : *known);
  }
}

Model subgraph_for(Model model, const Strings& outputs) {
  Graph& graph = model.graph;
  graph.updates.clear();
  select_outputs(model, outputs, model.source);
  prune(graph);
  const std::vector<int> uses = count_uses(graph);
  drop(graph.inputs, model.info.inputs,
       [&](ValueId id, const ValueInfo&) { return uses[id] == 0; });
  return model;
}

Model inference_model(Model eval, const Strings& outputs) {
  require(!outputs.empty(), "name at least one output of the model to export");
  Model model = subgraph_for(std::move(eval), outputs);
  ThreadPool pool(1);
  passes::make_portable(model.graph,
                        {.host = *make_cpu_backend(default_isa(), pool), .optimize = false});
  return model;
}

OptimizerSettings read_optimizer(const Model& model) {
  OptimizerSettings s;
  int optimizers = 0;
  for (const Node& node : model.graph.nodes) {
    const Attributes& a = node.attributes;
    if (node.op == Op::InplaceClipGradNorm) {
      s.max_gradient_norm = a.real("max_norm", 1);
      require(s.max_gradient_norm > 0 && a.text("norm_type", "fro") == "fro",
              "{} should clip the L2 norm, to a positive limit", model.source);
    } else if (node.op == Op::SGDOptimizerV2) {
      s.kind = OptimizerSettings::Kind::sgd;
      ++optimizers;
    } else if (node.op == Op::AdamWOptimizer) {
      s.beta1 = a.real("alpha", 0.9F);
      s.beta2 = a.real("beta", 0.999F);
      s.epsilon = a.real("epsilon", 1e-8F);
      s.weight_decay = a.real("weight_decay", 0.01F);
      s.corrects_bias = a.flag("correct_bias", true);
      s.decays_last = a.flag("adam_mode");
      ++optimizers;
    } else {
      fail("{} is not the graph of an AdamW or SGD optimizer: it has {}", model.source,
           describe(node));
    }
  }
  require(optimizers == 1, "{} should have one optimizer, but has {}", model.source, optimizers);
  return s;
}

}  // namespace skerry::training
