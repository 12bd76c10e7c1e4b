// Reverse-mode automatic differentiation of a graph.
//
// The nodes are visited from last to first, and each operator's `gradient` appends ordinary nodes,
// which are later fused and planned like all others. This must happen before any lowering, since
// fused nodes have no gradients. The gradient of a broadcast operand is summed back to its shape.

#include "train/autodiff/autodiff.h"

#include <algorithm>
#include <map>

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/ops/common/gradients.h"
#include "core/ops/lowered/training.h"
#include "core/ops/nn/recurrent.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/quantized/rules.h"
#include "core/passes/rules.h"
#include "core/passes/subgraphs.h"
#include "train/autodiff/figures.h"
#include "train/autodiff/inline_bodies.h"
#include "train/autodiff/unroll.h"
#include "train/model/graph_queries.h"

namespace skerry::training {
namespace {

using passes::Rewriter;

/// Quantized values pass a gradient on, as if they were not rounded.
bool carries_gradient(DType dtype) {
  return dtype == DType::undefined || dtype == DType::sequence || is_float(dtype) ||
         (is_integer(dtype) && bits_of(dtype) <= 32);
}

bool is_parameter(const Value& value, const Strings& parameters) {
  return (value.role == Role::state || value.role == Role::input) &&
         std::ranges::count(parameters, value.name) > 0;
}

/// For each value, whether it changes with a parameter.
std::vector<bool> find_dependent(const Graph& graph, const Strings& parameters) {
  std::vector<bool> dependent =
      mapped(graph.values, [&](const Value& value) { return is_parameter(value, parameters); });
  for (const Node& node : graph.nodes) {
    if (!any_flagged(node.inputs, dependent)) continue;
    for (const ValueId id : node.outputs)
      dependent[id] = carries_gradient(graph.values[id].type.dtype);
  }
  return dependent;
}

/// The names of the parameters that the inputs of `nodes[position]` are computed from.
Strings parameters_before(const Graph& graph, std::size_t position, const Strings& parameters) {
  std::vector<bool> is_needed(graph.values.size());
  for (std::size_t i = position + 1; i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (i < position && !any_flagged(node.outputs, is_needed)) continue;
    for (const ValueId id : node.inputs) {
      if (id != no_value) is_needed[id] = true;
    }
  }
  Strings names;
  for (std::size_t id = 0; id < is_needed.size(); ++id) {
    const Value& value = graph.values[id];
    if (is_needed[id] && is_parameter(value, parameters)) names.push_back(value.name);
  }
  return names;
}

/// Throws if a node that `inline_bodies` left would need a gradient, or would have to update state.
void refuse_bodies(const Graph& graph, const std::vector<bool>& dependent,
                   const Strings& parameters) {
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!passes::has_subgraphs(node)) continue;
    Strings names;
    if (any_flagged(node.outputs, dependent)) names = parameters_before(graph, i, parameters);
    for (const ValueId id : node.inputs) {
      if (id != no_value && graph.values[id].role == Role::state && !dependent[id])
        names.push_back(graph.values[id].name);
    }
    require(names.empty(),
            "cannot train through {}: {}. Export the model without it, or train only the layers "
            "after it, with --freeze '{}'",
            describe(node), why_not_inlined(node), join(names, ","));
  }
}

/// Has each Dropout in training mode multiply by a mask that `seed` decides.
void seed_dropouts(Graph& graph, ValueId seed) {
  Builder b(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto constant = [&](int i) { return b.var(node.input(i)).constant(); };
    const bool drops = node.op == Op::Dropout && constant(2) != nullptr &&
                       to_doubles(*constant(2)) == std::vector{1.0} &&
                       (node.input(1) == no_value || constant(1) != nullptr);
    if (!drops) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const std::vector<double> ratio =
        constant(1) != nullptr ? to_doubles(*constant(1)) : std::vector{0.5};
    require(ratio.size() == 1 && ratio[0] >= 0 && ratio[0] < 1,
            "the ratio of {} should be one number from 0 to under 1", describe(node));
    const Var x = b.var(node.input(0));
    // A resumed run must draw the same masks, so the stream is counted before any node is added.
    const ops::DropoutMask dropout = {static_cast<float>(ratio[0]), graph.nodes.size()};
    const Var mask = ops::emit(dropout, {shape_of(x), b.var(seed)});
    const Var factors = call(Op::CastLike, {mask, x});
    graph.nodes.push_back({Op::Mul, node.name, newest_opset, {x.id, factors.id}, {node.output()}});
    if (node.output(1) == no_value) continue;
    graph.nodes.push_back(
        {Op::Cast, node.name, newest_opset, {mask.id}, {node.output(1)}, {{"to", DType::boolean}}});
  }
}

/// Moves a ReLU behind the max pool that reads it. The result is the same, and both the ReLU and
/// its gradient then work on fewer values.
Vars pool_first(Rewriter& r, const Node& pool) {
  if (pool.op != Op::MaxPool || (pool.outputs.size() > 1 && r.uses(r.var(pool.output(1))) > 0))
    return {};
  const Node* relu = r.sole_producer(r.in(pool, 0), Op::Relu);
  if (relu == nullptr && pool.outputs.size() == 1) return {};
  const Var y = call(pool.op, {r.in(relu != nullptr ? *relu : pool, 0)}, pool.attributes);
  return Vars(pool.outputs.size(), relu != nullptr ? call(Op::Relu, {y}) : y);
}

/// Walks `nodes` from last to first, and gives the gradient of each value that has one.
std::map<ValueId, Var> propagate(Rewriter& r, const std::vector<Node>& nodes,
                                 const std::vector<bool>& dependent, ValueId loss, Var weight) {
  std::map<ValueId, Var> gradients;
  if (dependent[loss]) gradients[loss] = reshape_like(weight, r.var(loss));
  ops::GraphFacts facts(r.graph());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Vars given = mapped(node->outputs, [&](ValueId id) { return gradients[id]; });
    if (std::ranges::count(given, Var()) == std::ssize(given)) continue;
    const ops::Definition& definition = ops::definition_of(*node);
    r.name_new_nodes(node->name + "_grad");
    try {
      if (node->deferred) throw NotYetKnown();
      ops::Backward io(*node, facts, r, given);
      const Vars taken = ops::make_operator(*node)->gradient(io);
      for (std::size_t i = 0; i < std::min(taken.size(), node->inputs.size()); ++i) {
        const ValueId id = node->inputs[i];
        if (id == no_value || !dependent[id] || !taken[i]) continue;
        const Var part =
            definition.is(ops::elementwise) ? ops::sum_to(taken[i], r.var(id)) : taken[i];
        gradients[id] = ops::plus(part, gradients[id]);
      }
    } catch (const Error& error) {
      fail("cannot train through {}: {}", describe(*node), error.what());
    }
  }
  return gradients;
}

}  // namespace

bool is_whole_in_training(const Node& composite) {
  return ops::definition_of(composite).is(ops::whole_in_training);
}

void differentiate(Graph& graph, const Strings& parameters, const Backend& host,
                   const AutodiffOptions& options) {
  require(!graph.outputs.empty(), "the model has no loss");
  // The parameters that the loss does not read are about to be pruned, so all shapes are noted
  // first.
  std::map<std::string, Dims> shapes;
  for (const Value& value : graph.values) {
    if ((value.role == Role::state || value.role == Role::input) && value.type.dims)
      shapes[value.name] = *value.type.dims;
  }
  inline_bodies(graph);
  graph.add_input("skerry.weight", {DType::f32, Dims()});
  seed_dropouts(graph, graph.add_input("skerry.seed", {DType::i64, Dims()}));
  passes::keep_weights_quantized(graph);

  const passes::PassOptions settings = {.host = host, .keeps_whole = is_whole_in_training};
  Rewriter rewriter(graph, settings);
  rewriter.sweep([](Rewriter&, const Node&) { return Vars(); });
  rewriter.sweep([](Rewriter& r, const Node& node) {
    Vars y = passes::simplify(r, node);
    if (y.empty()) y = passes::recognize(r, node);
    return y.empty() ? pool_first(r, node) : y;
  });
  if (options.fuses_loss) fuse_cross_entropy(rewriter);
  std::vector<bool> dependent = find_dependent(graph, parameters);
  refuse_bodies(graph, dependent, parameters);
  bool is_open = false;
  rewriter.sweep([&](Rewriter& r, const Node& node) {
    if (ops::as<ops::Recurrence>(node) == nullptr || !dependent[node.output()]) return Vars();
    is_open = is_open || !r.in(node, 0).dims()[0].known();
    return unroll(r, node);
  });
  if (is_open) throw NotYetKnown();

  const Type& loss = graph.values[graph.outputs[0]].type;
  require(loss.dtype == DType::f32 && product(rewriter.var(graph.outputs[0]).dims()) == 1,
          "the loss should be one float32 number, but is {}", to_string(loss));
  dependent = find_dependent(graph, parameters);
  const std::vector<Node> forward = graph.nodes;
  rewriter.extend([&] {
    const Var weight =
        options.is_weighted ? rewriter.var(graph.inputs.end()[-2]) : rewriter.scalar(1, DType::f32);
    std::map<std::string, Var> by_name;
    for (const auto& [id, gradient] :
         propagate(rewriter, forward, dependent, graph.outputs[0], weight)) {
      if (gradient && graph.values[id].role != Role::computed)
        by_name[graph.values[id].name] = gradient;
    }
    for (const std::string& name : parameters) {
      require(shapes.contains(name), "the model has no parameter named '{}'", name);
      const Var found = by_name[name];
      graph.outputs.push_back(
          (found ? found : rewriter.constant(Tensor::zeros(DType::f32, to_shape(shapes[name]))))
              .id);
    }
  });
}

}  // namespace skerry::training
