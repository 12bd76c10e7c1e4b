#include <algorithm>

#include "base/convert.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace skerry::passes {
namespace {

bool only_reshapes(std::string_view op) {
  return op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze";
}

/// A constant shape lets the arithmetic that computed it die, and so makes each plan cheaper.
Vars with_constant_shape(Rewriter& r, const Node& node) {
  const Var shape = r.in(node, 1);
  if (shape.is_constant() || !shape.type().elements) return {};
  const bool inferred_already = std::ranges::count(*shape.type().elements, Dim(-1)) > 0;
  const Var y = reshape_to(r.in(node, 0), r.out(node).dims(), inferred_already);
  return y ? Vars{y} : Vars();
}

Vars without_power(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  const Tensor* exponent = r.in(node, 1).constant();
  if (!is_f32(x) || exponent == nullptr || exponent->size() != 1 || exponent->rank() > x.rank())
    return {};
  const double power = to_doubles(*exponent)[0];
  if (power == 2) return {x * x};
  if (power == 3) return {x * x * x};
  return power == 1 ? Vars{x} : Vars();
}

}  // namespace

Vars simplify(Rewriter& r, const Node& node) {
  if (node.inputs.empty()) return {};
  const Var x = r.in(node, 0);
  if (node.op == "Cast" && x.dtype() == r.out(node).dtype() && bits_of(x.dtype()) > 8) return {x};
  if (node.op == "Concat" && node.inputs.size() == 1) return {x};
  const bool may_be_idle =
      only_reshapes(node.op) || (node.op == "Expand" && r.in(node, 1).is_constant());
  if (may_be_idle && x.dims() == r.out(node).dims()) return {x};
  if (node.op == "Reshape") return with_constant_shape(r, node);
  if (node.op == "Pow") return without_power(r, node);
  return {};
}

}  // namespace skerry::passes
