// A max pool's gradient needs the pixel that each window took. Found in the backward pass, those
// cost a second read of the image, which must live until then. This pass has the pool give them,
// and takes the activation after the pool into the same launch.

#include <map>

#include "backends/gpu/lower/rules.h"
#include "backends/gpu/lower/training_nodes.h"
#include "core/graph/order.h"
#include "core/ops/lowered/layers.h"
#include "core/ops/lowered/max_pool_gradient.h"

namespace skerry::gpu {
namespace {

bool are_same(const ops::WindowAttributes& a, const ops::WindowAttributes& b) {
  const auto members = [](const ops::WindowAttributes& w) {
    return std::tie(w.kernel, w.strides, w.dilations, w.pads, w.padding, w.ceil_mode);
  };
  return members(a) == members(b);
}

/// What becomes of a pool, or of the expression that alone reads one.
struct PoolFusion {
  PoolWithMaxima op;
  ValueId maxima;
};

/// By the output of the node that each replaces.
std::map<ValueId, PoolFusion> find_pool_fusions(const Graph& graph, const Backend* device) {
  const std::vector<int> uses = count_uses(graph);
  std::map<ValueId, PoolFusion> fusions;
  for (const Node& maxima : graph.nodes) {
    const auto* op = ops::as<ops::Maxima>(maxima);
    if (op == nullptr || maxima.backend != device) continue;
    PoolFusion fusion = {{op->window, {}}, maxima.output()};
    ValueId result = no_value;
    for (const Node& node : std::span(graph.nodes.data(), &maxima)) {
      if (node.backend != device || fusions.contains(node.output())) continue;
      const auto* pool = ops::as<ops::Pool>(node);
      const auto* expression = ops::as<ops::Expression>(node);
      if (pool != nullptr && pool->pooling == Pooling::maximum && node.inputs == maxima.inputs &&
          are_same(pool->window, op->window)) {
        result = node.output();
      } else if (expression != nullptr && !expression->reduction &&
                 node.inputs == ValueIds{result} && uses[result] == 1) {
        fusion.op.epilogue = *expression;
        result = node.output();
        break;
      }
    }
    if (result != no_value) fusions.emplace(result, std::move(fusion));
  }
  return fusions;
}

}  // namespace

void keep_maxima(passes::Rewriter& rewriter) {
  const auto fusions = find_pool_fusions(rewriter.graph(), rewriter.options().device);
  if (fusions.empty()) return;
  std::map<ValueId, Var> found;
  rewriter.sweep([&](passes::Rewriter& r, const Node& node) {
    if (found.contains(node.output())) return Vars{found[node.output()]};
    const auto fusion = fusions.find(node.output());
    if (fusion == fusions.end()) return Vars();
    const auto& [op, maxima] = fusion->second;
    const Node& pool = op.epilogue ? *r.producer(r.in(node, 0)) : node;
    r.name_new_nodes(pool.name);
    const Vars outputs =
        ops::emit(op, {r.in(pool, 0)}, op.epilogue ? pool.label + "+" + node.label : pool.label, 2);
    found[maxima] = outputs[1];
    return Vars{outputs[0]};
  });
}

}  // namespace skerry::gpu
