#include <algorithm>

#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {

/// The statistics of a BatchNorm in training, and its gradients, need no product in memory.
Vars fuse_dots(Rewriter& r, const Node& sum) {
  if (!sum.op.is_any_of({Op::ReduceMean, Op::ReduceSum})) return {};
  const Node* product = r.sole_producer(r.in(sum, 0), Op::Mul);
  if (product == nullptr || !is_f32(r.out(sum)) || !r.in(sum, 1)) return {};
  const Vars factors = r.inputs_of(*product);
  const int last = factors[0].rank() - 1;
  if (last < 1 || factors[0].dims() != factors[1].dims()) return {};
  Ints axes = ops::normalize_axes(constant_ints(r.in(sum, 1)), last + 1);
  for (int axis = 0; axis < last; ++axis) {
    if (std::ranges::count(axes, axis) == 0 && factors[0].dims()[axis] != 1) return {};
  }
  if (axes.empty() || std::ranges::count(axes, last) > 0 || factors[0].dims().back().value() < 4)
    return {};
  const Var y =
      call(Op::skerry_DotColumns, factors,
           {{"label", "Mul+" + sum.op.text()}, {"mean", sum.op == Op::ReduceMean ? 1 : 0}});
  return {sum.attributes.flag("keepdims", true) ? y : squeeze(y, axes)};
}

}  // namespace skerry::passes
