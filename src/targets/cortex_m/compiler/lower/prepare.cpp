#include <algorithm>
#include <utility>

#include "core/ops/nn/recurrent.h"
#include "core/passes/match.h"
#include "core/passes/quantized/rules.h"
#include "core/passes/rules.h"
#include "targets/cortex_m/compiler/lower/lowering.h"
#include "train/autodiff/unroll.h"

namespace skerry::cortex_m {
namespace {

using namespace passes;

/// Whether the node is a recurrent layer that the kernel covers. The others are unrolled.
bool has_recurrent_kernel(const Node& node) {
  const Strings usual = node.op == Op::RNN    ? Strings{"Tanh"}
                        : node.op == Op::GRU  ? Strings{"Sigmoid", "Tanh"}
                        : node.op == Op::LSTM ? Strings{"Sigmoid", "Tanh", "Tanh"}
                                              : Strings();
  if (usual.empty()) return false;
  const Attributes& a = node.attributes;
  for (std::size_t i = 0; const std::string& name : a.texts("activations")) {
    if (name != usual[i++ % usual.size()]) return false;
  }
  return !a.has("clip") && !a.flag("input_forget") && !a.flag("layout") &&
         node.input(4) == no_value && node.input(7) == no_value;
}

Vars spell_out(Rewriter& r, const Node& node) {
  if (ops::as<ops::Recurrence>(node)) return training::unroll(r, node);
  if (node.op != Op::LayerNormalization) return {};
  const Var deviation = r.in(node, 0) - reduce(Op::ReduceMean, r.in(node, 0), {-1});
  const Var variance = reduce(Op::ReduceMean, deviation * deviation, {-1});
  const Var y = deviation / call(Op::Sqrt, {variance + node.attributes.real("epsilon", 1e-5F)}) *
                r.in(node, 1);
  return {r.in(node, 2) ? y + r.in(node, 2) : y};
}

/// Leaves out AveragePool, which the host runs as a convolution but which has a kernel of its own
/// here.
Vars lower_weighted(Rewriter& r, const Node& node) {
  return node.op == Op::AveragePool ? Vars() : lower_quantized_layer(r, node);
}

/// Moves a Transpose up past a Cast or a Dequantize, toward the graph input, where the caller can
/// absorb it.
Vars transpose_integers(Rewriter& r, const Node& node) {
  const Node* source = node.op == Op::Transpose ? r.sole_producer(r.in(node, 0)) : nullptr;
  if (source == nullptr || (source->op != Op::Cast && !is_dequantize(*source))) return {};
  Vars inputs = r.inputs_of(*source);
  for (const Var parameter : std::span(inputs).subspan(1)) {
    if (parameter && parameter.rank() > 0) return {};
  }
  inputs[0] = transpose(inputs[0], perm_of(r, node));
  return rebuild(r, *source, inputs, source->attributes);
}

/// For each value: whether it is dequantized weights that all its readers can take as integers.
std::vector<bool> find_integer_weights(const Graph& graph) {
  const Wiring wiring(graph);
  std::vector<int> layers(graph.values.size());
  std::vector<bool> found(graph.values.size());
  for (const Node& node : graph.nodes) {
    const ValueId id = node.input(1);
    const int rank = id == no_value ? 0 : graph.values[id].type.rank();
    const bool is_layer =
        node.op == Op::Conv ? rank <= 4 : node.op.is_any_of({Op::Gemm, Op::MatMul}) && rank == 2;
    if (is_layer && ops::keeps_integers(wiring.producer(id)) &&
        match_weights(graph, node, wiring.producer(id)))
      found[id] = ++layers[id] == wiring.uses(id);
  }
  return found;
}

bool is_image(const Type& type) { return type.rank() == 3 || type.rank() == 4; }

/// Moves the channels of each image input last, or back to the front, and adds the Transpose that
/// restores what the graph expects.
void move_channels_of_inputs(Graph& graph, bool last) {
  for (ValueId& id : graph.inputs) {
    Value outer = graph.values[id];
    if (!is_image(outer.type)) continue;
    const Dims dims = *outer.type.dims;
    const Ints to_last = to_channels_last(outer.type.rank());
    const Ints perm = last ? to_last : inverse(to_last);
    Dims& moved = outer.type.dims.emplace();
    for (const Index axis : perm) moved.push_back(dims[axis]);
    const ValueId inner = std::exchange(id, graph.add_value(outer));
    graph.values[inner].role = Role::computed;
    graph.nodes.insert(
        graph.nodes.begin(),
        {Op::Transpose, outer.name, newest_opset, {id}, {inner}, {{"perm", inverse(perm)}}});
  }
}

}  // namespace

void prepare(Graph& graph, const Backend& host) {
  const PassOptions settings = {.host = host, .keeps_whole = has_recurrent_kernel};
  keep_weights_quantized(graph, 16);

  Rewriter rewriter(graph, settings);
  rewriter.sweep(first_of<simplify>);
  rewriter.sweep(first_of<lower_weighted, lower_between_layers>);

  const std::vector<bool> is_weights = find_integer_weights(graph);
  rewriter.sweep([&](Rewriter& r, const Node& node) {
    return ops::keeps_integers(&node) && is_weights[node.output()] ? Vars()
                                                                   : fold_kept_weights(r, node);
  });
  rewriter.sweep(first_of<simplify, recognize>);
  rewriter.sweep(first_of<spell_out>);
  rewriter.sweep(first_of<fold_into_layers, sink_transposes>);
  rewriter.sweep(first_of<lower_layers, sink_transposes>);
  rewriter.sweep(first_of<fuse_requantization, transpose_integers>);
}

bool has_image_input(const Graph& graph) {
  return std::ranges::any_of(graph.inputs,
                             [&](ValueId id) { return is_image(graph.values[id].type); });
}

void prepare_channels_last(Graph& graph, const Backend& host) {
  move_channels_of_inputs(graph, true);
  prepare(graph, host);
  move_channels_of_inputs(graph, false);
}

}  // namespace skerry::cortex_m
