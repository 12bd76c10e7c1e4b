// The losses of classifiers.

#include "core/ops/common/gradients.h"
#include "core/ops/math/reductions.h"

namespace skerry::ops {
namespace {

Vars expand_softmax_cross_entropy_loss(Expansion& io) {
  const Var logs = call(Op::LogSoftmax, {io[0]}, {{"axis", 1}});
  return {call(Op::NegativeLogLikelihoodLoss, {logs, io[1], io[2]}, io.attributes), logs};
}

}  // namespace

void NegativeLogLikelihoodLoss::infer(Inference& io) const {
  const DType dtype = float_dtype(io, 0, 0);
  io.set_dtype(0, dtype);
  Dims samples = io.dims(0);
  require(samples.size() >= 2, "the scores should have a batch and a class axis");
  require_dims(io, 2, {samples[1]});
  samples.erase(samples.begin() + 1);
  io.set(0, dtype, reduction == Reduction::none ? samples : Dims());
  require_indices(io, 1);
  require_dims(io, 1, samples);
  require(!io.has(2) || io.dtype(2) == dtype, "the weights should be {}", dtype);
}

Vars NegativeLogLikelihoodLoss::gradient(Backward& io) const {
  const Var labels = cast(io[1], DType::i64);
  const Var g = io.gradient();
  const Var classes = along_channels(count_to(size_along(io[0], 1)), io.rank(0));
  Var weights = cast(call(Op::Equal, {unsqueeze(labels, {1}), classes}), g.dtype());
  if (io.has(2)) weights = weights * along_channels(io[2], io.rank(0));
  if (ignored) {
    const Var skipped =
        call(Op::Equal, {classes, io.builder.constant(Tensor::of({}, Ints{*ignored}))});
    weights = masked(weights, call(Op::Not, {skipped}));
  }
  if (reduction == Reduction::none) return {weights * unsqueeze(0.0 - g, {1})};
  if (reduction == Reduction::sum) return {weights * (0.0 - g)};
  return {weights * ((0.0 - g) / call(Op::ReduceSum, {weights}, {{"keepdims", 0}}))};
}

Table losses_table() {
  return {
      define<NegativeLogLikelihoodLoss>("NegativeLogLikelihoodLoss", {2, 3}),
      define<expand_softmax_cross_entropy_loss>("SoftmaxCrossEntropyLoss", {2, 3}),
  };
}

}  // namespace skerry::ops
