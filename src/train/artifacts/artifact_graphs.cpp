// Spells graphs in the operators that ONNX Runtime 1.19 has.

#include <algorithm>

#include "core/base/convert.h"
#include "core/graph/names.h"
#include "core/graph/order.h"
#include "core/onnx/downgrade.h"
#include "core/ops/common/gradients.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/lowered/max_pool_gradient.h"
#include "core/ops/lowered/training.h"
#include "core/ops/nn/recurrent.h"
#include "core/passes/match.h"
#include "train/artifacts/artifact_generator.h"
#include "train/autodiff/autodiff.h"
#include "train/autodiff/unroll.h"

namespace skerry::training {
namespace {

constexpr int newest_runtime_opset = 21;

/// As in ONNX Runtime: in every layer, trained or not, and with the biased variance.
void use_batch_statistics(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op != Op::BatchNormalization) continue;
    node.op = Op::BatchNormInternal;
    node.attributes = {{"epsilon", node.attributes.real("epsilon", 1e-5F)},
                       {"momentum", node.attributes.real("momentum", 0.9F)},
                       {"training_mode", 1}};
    while (node.outputs.size() < 5) node.outputs.push_back(graph.add_value({}));
  }
}

/// ONNX Runtime has one operator for `Where(x > 0, gradient, 0)`. `ops::gate` emits the comparison
/// just before the Where.
Var relu_gradient(Builder& b, const Node& where) {
  const auto is_zero = [&](ValueId id) {
    const Tensor* value = b.var(id).constant();
    return value != nullptr && value->rank() == 0 && to_doubles(*value)[0] == 0;
  };
  if (b.graph().nodes.empty()) return {};
  const Node& test = b.graph().nodes.back();
  if (test.op != Op::Greater || test.output() != where.input(0) || !is_zero(test.input(1)) ||
      !is_zero(where.input(2))) {
    return {};
  }
  const Vars inputs = {b.var(where.input(1)), b.var(test.input(0))};
  const bool fits = where.name.ends_with("_grad") && std::ranges::all_of(inputs, passes::is_f32) &&
                    inputs[0].type().dims == inputs[1].type().dims;
  return fits ? call(OpType("com.microsoft.ReluGrad"), inputs) : Var();
}

Var sum_to_shape(Builder& b, Var gradient, Var shape, int rank) {
  const Var padded = concat({b.ints(Ints(gradient.rank() - rank, 1)), shape}, 0);
  const Var axes = reshape(call(Op::NonZero, {call(Op::Equal, {padded, b.ints({1})})}), {-1});
  return call(Op::Reshape,
              {call(Op::ReduceSum, {gradient, axes}, {{"noop_with_empty_axes", 1}}), shape});
}

/// The flat positions that a max pool takes, from the forward pass if it has that pool.
Var maxima(Builder& b, const Node& gradient) {
  for (Node& pool : b.graph().nodes) {
    if (pool.op != Op::MaxPool || pool.input(0) != gradient.input(1) || pool.outputs.size() > 1 ||
        pool.name + "_grad" != gradient.name) {
      continue;
    }
    pool.attributes.erase("storage_order");
    return b.var(pool.outputs.emplace_back(b.graph().add_value({})));
  }
  return ops::as<ops::MaxPoolGradient>(gradient)->positions(b.var(gradient.input(1)));
}

/// A Quantize or Dequantize, whose scale and zero point are float32 and broadcast.
Var quantization(Builder& b, const Node& node, Var x, Var scale, Var zero) {
  const bool rounds = ops::as<ops::Quantize>(node) != nullptr;
  const DType dtype = rounds ? b.var(node.output()).dtype() : x.dtype();
  if (bits_of(dtype) != 8 || product(scale.dims()) != 1 || product(zero.dims()) != 1)
    return rounds ? Var() : (call(Op::Cast, {x}, {{"to", DType::f32}}) - zero) * scale;
  return call(rounds ? Op::QuantizeLinear : Op::DequantizeLinear,
              {x, reshape(scale, {}), reshape(cast(zero, dtype), {})});
}

/// What equals the node's only output, or none if the node stays.
Var runtime_form(Builder& b, const Node& node) {
  const OpType& op = node.op;
  const Attributes& a = node.attributes;
  const Var x = b.var(node.input(0));
  const Var second = b.var(node.input(1));
  if (op == Op::Where) return relu_gradient(b, node);
  if (ops::as<ops::SumTo>(node) != nullptr)
    return sum_to_shape(b, x, second, b.var(node.output()).rank());
  if (ops::as<ops::MaxPoolGradient>(node)) return ops::scattered(x, maxima(b, node), second);
  if (const auto* mask = ops::as<ops::DropoutMask>(node)) {
    return call(Op::Dropout, {call(Op::Expand, {b.scalar(1, DType::f32), x}),
                              b.scalar(mask->ratio, DType::f32), b.scalar(1, DType::boolean)});
  }
  if (ops::as<ops::Quantize>(node) != nullptr || ops::as<ops::Dequantize>(node) != nullptr)
    return quantization(b, node, x, second, b.var(node.input(2)));
  if (op == Op::Log1p) return call(Op::Log, {x + 1});
  if (op == Op::Expm1) return call(Op::Exp, {x}) - scalar_like(x, 1);
  if (op == Op::Swish) return x * call(Op::Sigmoid, {x * a.real("alpha", 1)});
  return {};
}

void spell_for_runtime(Graph& graph) {
  Builder b(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (const Var y = runtime_form(b, node)) {
      std::ranges::replace(graph.nodes.back().outputs, y.id, node.output());
      continue;
    }
    require(!node.lowered, "node '{}' needs an operator that ONNX Runtime lacks", node.name);

    graph.nodes.push_back(std::move(node));
  }
}

/// The writer leaves out an unread output of these operators unless it has a name.
void choose_unread_outputs(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (uses[id] > 0) continue;
      if (node.op == Op::ConvGrad) graph.values[id].name.clear();
      if (node.op == Op::BatchNormInternal) graph.values[id].name = node.name + "_stat";
    }
  }
}

/// Replaces the last outputs, which are the gradients, by the flags of their accumulators.
void accumulate(Model& model, const Strings& trainable) {
  Graph& graph = model.graph;
  Builder b(graph);
  Vars buffers;
  for (const std::string& name : trainable) {
    ValueInfo buffer = *std::ranges::find(model.info.inputs, name, &ValueInfo::name);
    buffer.name += buffer_suffix;
    buffers.push_back(b.input(buffer.name, {DType::f32}));
    model.info.inputs.push_back(buffer);
  }
  const std::vector<Dimension> one = {{1}};
  const Var reset = b.input(std::string(reset_input), {DType::boolean});
  model.info.inputs.push_back({std::string(reset_input), DType::boolean, one});
  for (std::size_t i = 0; i < trainable.size(); ++i) {
    ValueId& output = graph.outputs[model.info.outputs.size()];
    output =
        call(OpType("com.microsoft.InPlaceAccumulatorV2"), {buffers[i], b.var(output), reset}).id;
    model.info.outputs.push_back({trainable[i] + std::string(flag_suffix), DType::boolean, one});
  }
}

}  // namespace

void make_training_graph(Model& model, const Strings& trainable, const Backend& host) {
  Graph& graph = model.graph;
  use_batch_statistics(graph);
  name_uniquely(graph);
  differentiate(graph, trainable, host);

  Value& weight = graph.values[graph.inputs.end()[-2]];
  weight = {{}, Role::constant, weight.type, scalar_tensor(1, DType::f32)};
  graph.inputs.erase(graph.inputs.end() - 2);
  const passes::PassOptions settings = {.host = host, .keeps_whole = is_whole_in_training};
  passes::Rewriter(graph, settings).sweep([](passes::Rewriter& r, const Node& node) {
    return ops::as<ops::Recurrence>(node) != nullptr ? unroll(r, node) : Vars();
  });
  spell_for_runtime(graph);
  graph.inputs.pop_back();  // The seed, since ONNX Runtime has its own
  accumulate(model, trainable);
  prune(graph);
  choose_unread_outputs(graph);
  verify(graph);
  fit_opset(model);
}

void fit_opset(Model& model) {
  const int needed = onnx::lowest_opset(model.graph);
  require(needed <= newest_runtime_opset, "it needs opset {}, but ONNX Runtime 1.19 ends at {}",
          needed, newest_runtime_opset);
  model.info.opset = std::min(model.info.opset, newest_runtime_opset);
}

}  // namespace skerry::training
