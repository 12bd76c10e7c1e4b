// A max pool passes its gradient to one pixel of each window, so the gradient of the convolution
// before it is mostly zeros. Sparse products take only the pooled elements. The rule has to see the
// ConvGrad whole, since its expansion hides the input's gradient in an ordinary convolution.

#include "backends/cpu/lower/rules.h"
#include "core/ops/common/expansions.h"
#include "core/ops/lowered/max_pool_gradient.h"

namespace skerry::cpu {

Vars skip_pooled_zeros(Rewriter& r, const Node& node) {
  // Sparse products read the weights once for each term, so those must stay in L2.
  constexpr Index most_weights = Index{1} << 17;
  // Their terms hold offsets as int32.
  constexpr Index most_inputs = Index{1} << 28;

  if (node.op != Op::ConvGrad || node.attributes.integer("group", 1) != 1) return {};
  const Node* transposed = r.sole_producer(r.in(node, 0), Op::Transpose);
  const Node* unpool = transposed != nullptr ? r.sole_producer(r.in(*transposed, 0)) : nullptr;
  const Var x = r.in(node, 1);
  if (!ops::as<ops::Unpool>(unpool) || !x.type().concrete()) return {};
  const Var pooled = r.in(*unpool, ops::Unpool::pooled);
  const Shape w = to_shape(r.in(node, 2).dims());
  if (element_count(w) > most_weights || product(x.dims()).value() >= most_inputs ||
      3 * product(pooled.dims()).value() > product(r.in(node, 0).dims()).value()) {
    return {};
  }
  using Of = PooledConvGradient::Of;
  const Var image = ops::channels_to_last(x);
  const auto gradient = [&](Of of, Var source) {
    const PooledConvGradient op = {ops::ConvGeometry::of(node.attributes, w), image.dims(), of};
    return ops::emit(op, {source, pooled, r.in(*unpool, ops::Unpool::maxima)}, "ConvGrad");
  };
  const Var of_weights = gradient(Of::weights, image);
  const Var of_input = gradient(Of::input, ops::channels_to_last(r.in(node, 2)));
  return {ops::channels_from_last(of_input), ops::channels_from_last(of_weights),
          reduce(Op::ReduceSum, pooled, ops::axes_between(0, x.rank() - 1), false)};
}

}  // namespace skerry::cpu
