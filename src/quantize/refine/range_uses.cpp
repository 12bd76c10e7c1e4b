#include "quantize/refine/range_uses.h"

#include <algorithm>

#include "core/ops/math/elementwise.h"

namespace skerry::quantization {
namespace {

/// The node's function, if it is an activation that is flat somewhere.
ActivationFunction activation_function_of(const Node& node) {
  if (!node.op.is_any_of(
          {Op::Gelu, Op::HardSigmoid, Op::HardSwish, Op::Relu, Op::Sigmoid, Op::Swish, Op::Tanh}))
    return {};
  // Both forms of GELU are flat in the same places.
  const Activation f =
      node.op == Op::Gelu ? Activation{Activation::Kind::gelu} : ops::Activate(node).f;
  return [f](double x) { return apply(f, x); };
}

/// The one function that `readers` compute: f(x), or x f(x) as in a spelled-out SiLU.
ActivationFunction activation_function_of(const Network& network, const std::vector<int>& readers) {
  if (readers.empty() || readers.size() > 2) return {};
  const Step& first = network.steps[readers[0]];
  ActivationFunction f = activation_function_of(network.node(first));
  if (readers.size() == 1 || !f || first.results.empty()) return f;
  const Node& second = network.node(network.steps[readers[1]]);
  const ValueIds factors = {network.node(first).input(0), first.results[0]};
  if (second.op != Op::Mul || !std::ranges::is_permutation(second.inputs, factors) ||
      network.sole_reader(factors[1]) == nullptr) {
    return {};
  }
  return [f](double x) { return x * f(x); };
}

}  // namespace

std::vector<RangeUse> find_range_uses(const Network& network, const Placement& placement) {
  std::vector<RangeUse> uses(placement.owner.size());
  std::vector<std::vector<int>> readers(uses.size());
  std::vector<bool> leaves(uses.size());
  for (const ValueId id : network.tensors()) {
    const ValueId owner = placement.owner[id];
    if (network.is_output(id)) leaves[owner] = true;
    if (leaves[owner] || network.graph.values[id].role == Role::input) uses[owner].is_outer = true;
    for (const int i : network.readers[id]) {
      const Step& step = network.steps[i];
      const bool passes_on = !step.results.empty() && placement.owner[step.results[0]] == owner;
      if (network.node(step).op.is_any_of(
              {Op::GlobalAveragePool, Op::GlobalLpPool, Op::GlobalMaxPool}) ||
          step.is(Op::ReduceMean) || step.is(Op::ReduceMax))
        uses[owner].is_pooled = true;
      if (!passes_on && !step.is(Op::Shape)) readers[owner].push_back(i);
    }
  }
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (leaves[id]) continue;
    uses[id].activation = activation_function_of(network, readers[id]);
    const Step* reader = network.sole_reader(static_cast<ValueId>(id));
    if (reader == nullptr || reader->op != "Add+Relu" || reader->operands.empty()) continue;
    const ValueId other = reader->operands[reader->operands[0] == static_cast<ValueId>(id) ? 1 : 0];
    if (!network.is_constant(other) && network.stats[other].range.min >= 0) uses[id].addend = other;
  }
  return uses;
}

}  // namespace skerry::quantization
