// A norm's deviations, `x - mean`, have several readers, so the shared passes store them. A GPU is
// bound by memory there. This pass has each reader compute them again from `x`, which saves a read
// and a write of the whole tensor. It applies to any short expression with one large input, if
// only expressions read it.

#include <set>

#include "backends/gpu/lower/rules.h"
#include "core/graph/order.h"
#include "core/passes/match.h"

namespace skerry::gpu {
namespace {

using ops::Expression;

bool is_cheap_to_repeat(passes::Rewriter& r, const Node& node) {
  constexpr std::size_t most_steps = 5;
  const auto* expression = ops::as<Expression>(node);
  if (expression == nullptr || expression->reduction || expression->steps.size() > most_steps)
    return false;
  const auto is_cheap = [](const Expression::Step& step) {
    return OpType(step.op).is_any_of({Op::Identity, Op::Constant, Op::Add, Op::Sub, Op::Mul});
  };
  const auto is_large = [&](Var x) { return !passes::is_broadcast(x, r.out(node)); };
  return std::ranges::all_of(expression->steps, is_cheap) &&
         std::ranges::count_if(r.inputs_of(node), is_large) == 1;
}

/// Collects the steps of nested expressions into one.
struct Nesting {
  /// Gives the step for the result of `node`, whose input `inner` stands for its producer's steps.
  int add(passes::Rewriter& r, const Node& node, int inner) {
    std::vector<int> moved_to;
    for (Expression::Step step : ops::as<Expression>(node)->steps) {
      if (step.input >= 0) {
        const Var x = r.in(node, step.input);
        moved_to.push_back(step.input == inner ? add(r, *r.producer(x), -1) : step_for(x));
        continue;
      }
      for (int& argument : step.arguments) argument = moved_to[argument];
      merged.steps.push_back(std::move(step));
      moved_to.push_back(merged.last());
    }
    return moved_to.back();
  }

  int step_for(Var x) {
    const auto input = static_cast<int>(std::ranges::find(inputs, x) - inputs.begin());
    if (input == std::ssize(inputs)) {
      inputs.push_back(x);
      merged.steps.push_back({.input = input});
    }
    return static_cast<int>(std::ranges::find(merged.steps, input, &Expression::Step::input) -
                            merged.steps.begin());
  }

  Expression merged;
  Vars inputs;
};

}  // namespace

void recompute_shifts(passes::Rewriter& rewriter) {
  const Graph& graph = rewriter.graph();
  const Backend* device = rewriter.options().device;
  std::vector<int> other_uses = count_uses(graph);
  for (const Node& node : graph.nodes) {
    if (node.backend != device || !ops::as<Expression>(node)) continue;
    for (const ValueId id : node.inputs) --other_uses[id];
  }
  std::set<ValueId> repeated;
  for (const Node& node : graph.nodes) {
    const auto is_repeated = [&](ValueId id) { return repeated.contains(id); };
    if (node.backend == device && other_uses[node.output()] == 0 &&
        is_cheap_to_repeat(rewriter, node) && std::ranges::none_of(node.inputs, is_repeated))
      repeated.insert(node.output());
  }
  rewriter.sweep([&](passes::Rewriter& r, const Node& node) {
    const auto* expression = ops::as<Expression>(node);
    for (int i = 0; expression != nullptr && i < std::ssize(node.inputs); ++i) {
      if (!repeated.contains(node.inputs[i])) continue;
      Nesting nesting;
      nesting.add(r, node, i);
      if (std::ssize(nesting.inputs) > Expression::max_inputs ||
          nesting.merged.last() >= Expression::max_steps)
        continue;
      nesting.merged.reduction = expression->reduction;
      return Vars{ops::emit(std::move(nesting.merged), nesting.inputs, node.label)};
    }
    return Vars();
  });
}

}  // namespace skerry::gpu
