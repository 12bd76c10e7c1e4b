// Softmax, and normalization by statistics.

#include <cmath>

#include "core/ops/common/gradients.h"
#include "core/ops/nn/normalization.h"

namespace skerry::ops {
namespace {

/// Before opset 13, these operators flattened all axes from `axis` on.
Vars upgrade_flattening(Expansion& io) {
  if (io.node().opset >= 13) return {};
  const int axis = normalize_axis(io.attributes.integer("axis", 1), io.rank(0));
  if (axis == io.rank(0) - 1) return {call(io.node().op, {io[0]})};
  return {reshape_like(call(io.node().op, {call(Op::Flatten, {io[0]}, {{"axis", axis}})}), io[0])};
}

struct LogSoftmax final : Operator {
  static Vars upgrade(Expansion& io) { return upgrade_flattening(io); }

  Vars expand(Expansion& io) const override {
    const Index axis = io.attributes.integer("axis", -1);
    const Var x = io[0] - reduce(Op::ReduceMax, io[0], {axis});
    // The sum of exponentials is 1, from the maximum, plus a rest that float32 may round away. So
    // the rest is summed apart, and goes to Log1p. The steep HardSigmoid is 1 just at the maxima.
    const auto sum = [&](Var v) { return reduce(Op::ReduceSum, v, {axis}); };
    const Var is_peak = call(Op::HardSigmoid, {x}, {{"alpha", 1e30F}, {"beta", 1.0F}});
    return {x - call(Op::Log1p, {sum(call(Op::Exp, {x}) - is_peak) + (sum(is_peak) - 1)})};
  }

  Vars gradient(Backward& io) const override {
    const Var total = reduce(Op::ReduceSum, io.gradient(), {io.attributes.integer("axis", -1)});
    return {io.gradient() - call(Op::Exp, {io.output()}) * total};
  }
};

/// A BatchNormalization's input, and its parameters in that type.
struct BatchNormInputs {
  explicit BatchNormInputs(Expansion& io) : io(io), x(io[0]) {
    for (int i = 1; i < 5 && x.rank() > 1; ++i) {
      require(io.rank(i) > 0 && io.matches(io.dims(i)[0], x.dims()[1]),
              "input {} should have one value for each of {} channels", i, x.dims()[1]);
    }
  }

  Var parameter(int i) const { return cast(io[i], x.dtype()); }

  /// Before opset 9, parameters could also be one for each pixel.
  Var spread(Var v) const { return unsqueeze(v, axes_between(io.rank(1), x.rank() - 1)); }

  Ints batch_axes() const {
    Ints axes = axes_between(io.rank(1), x.rank());
    require(!axes.empty(), "the input should have a batch axis");
    axes[0] = 0;
    return axes;
  }

  Var over_batch(const OpType& op, Var v) const { return reduce(op, v, batch_axes(), false); }
  Var count() const { return cast(count_along(x, batch_axes()), x.dtype()); }

  Expansion& io;
  Var x;
};

Vars expand_batch_normalization(Expansion& io) {
  const Attributes& a = io.attributes;
  if (a.flag("training_mode", io.node().opset < 14 && io.outputs() > 1)) {
    require(io.outputs() <= 3, "the saved mean and variance of opsets before 14 are not supported");
    return io.builder.add(Op::BatchNormInternal, {io[0], io[1], io[2], io[3], io[4]}, a, 3);
  }
  const BatchNormInputs n(io);
  const Var scale = n.parameter(1) / call(Op::Sqrt, {n.parameter(4) + a.real("epsilon", 1e-5F)});
  return {n.x * n.spread(scale) + n.spread(n.parameter(2) - n.parameter(3) * scale)};
}

/// BatchNormalization in training mode. It gives the result, the new running mean and variance, and
/// the batch's mean and inverse deviation. With "unbiased", the running variance is PyTorch's.
struct BatchNormInternal final : Operator {
  /// Adds the outputs that the gradient needs. With one value a channel there is no unbiased
  /// variance, so the running statistics are used and left unchanged.
  static Vars upgrade(Expansion& io) {
    if (io.outputs() >= 5) return {};
    const Attributes& a = io.attributes;
    const Vars inputs = {io[0], io[1], io[2], io[3], io[4]};
    if (a.flag("unbiased") && io.rank(0) > 1 && product(io.dims(0)) == io.dims(0)[1])
      return {call(Op::BatchNormalization, inputs, {{"epsilon", a.real("epsilon", 1e-5F)}}), io[3],
              io[4]};
    return io.builder.add(io.node().op, inputs, a, 5);
  }

  Vars expand(Expansion& io) const override {
    const BatchNormInputs n(io);
    const Var mean = n.over_batch(Op::ReduceMean, n.x);
    const Var deviation = n.x - n.spread(mean);
    Var variance = n.over_batch(Op::ReduceMean, deviation * deviation);
    const Var factor = 1.0 / call(Op::Sqrt, {variance + io.attributes.real("epsilon", 1e-5F)});
    if (io.attributes.flag("unbiased"))
      variance = variance * (n.count() / call(Op::Max, {n.count() - 1, scalar_like(mean, 1)}));
    const double momentum = io.attributes.real("momentum", 0.9F);
    const auto running = [&](int i, Var now) {
      return cast(n.parameter(i) * momentum + now * (1 - momentum), io.dtype(i));
    };
    return {deviation * n.spread(n.parameter(1) * factor) + n.spread(n.parameter(2)),
            running(3, mean), running(4, variance), mean, factor};
  }

  Vars gradient(Backward& io) const override {
    const Var g = io.gradient();
    if (!g) return {};
    const BatchNormInputs n(io);
    const Var factor = io.output(4);
    const Var deviation = n.x - n.spread(io.output(3));
    const Var of_bias = n.over_batch(Op::ReduceSum, g);
    const Var of_scale = n.over_batch(Op::ReduceSum, g * deviation) * factor;
    const Var share = 0.0 - 1.0 / n.count();
    const Var correction =
        deviation * n.spread(of_scale * factor * share) + n.spread(of_bias * share);
    return {(g + correction) * n.spread(n.parameter(1) * factor), of_scale, of_bias};
  }
};

/// 1 at the first maximum along the axis, and 0 elsewhere.
struct Hardmax final : Operator {
  static Vars upgrade(Expansion& io) { return upgrade_flattening(io); }

  Vars expand(Expansion& io) const override {
    const int axis = normalize_axis(io.attributes.integer("axis", -1), io.rank(0));
    // ArgMax refuses an empty axis, so it gets one more element, which wins nowhere else.
    const Var padded = call(Op::Pad, {io[0], io.builder.ints({0, 1}), scalar_like(io[0], -INFINITY),
                                      io.builder.ints({axis})});
    const Var all =
        unsqueeze(count_to(size_along(io[0], axis)), axes_between(1, io.rank(0) - axis));
    const Var best = call(Op::ArgMax, {padded}, {{"axis", axis}});
    return {cast(call(Op::Equal, {best, all}), float_dtype(io, 0, 0))};
  }

  void infer(Inference& io) const override { io.set_like(0, 0); }
};

}  // namespace

Vars Softmax::upgrade(Expansion& io) {
  if (io.node().opset < 13) return upgrade_flattening(io);
  const Index axis = io.attributes.integer("axis", -1);
  if (io.dtype(0) == DType::f64) {
    const Var e = call(Op::Exp, {io[0] - reduce(Op::ReduceMax, io[0], {axis})});
    return {e / reduce(Op::ReduceSum, e, {axis})};
  }
  if (axis == -1 || normalize_axis(axis, io.rank(0)) == io.rank(0) - 1) return {};
  const int along = normalize_axis(axis, io.rank(0));
  const int last = io.rank(0) - 1;
  return {move_axis(call(Op::Softmax, {move_axis(io[0], along, last)}), last, along)};
}

Vars LayerNormalization::upgrade(Expansion& io) {
  const DType dtype = io.common_dtype(0, 2);
  const int axis = normalize_axis(io.attributes.integer("axis", -1), io.rank(0));
  const auto is_row = [&](int i) {
    return !io.has(i) || (io.rank(i) == 1 && io.dims(i)[0] != 1 && io.dims(i)[0].known());
  };
  if (dtype != DType::f64 && io.outputs() == 1 && axis == io.rank(0) - 1 && is_row(1) && is_row(2))
    return {};

  const Ints axes = axes_between(axis, io.rank(0));
  const Var x = widen(io[0]);
  const Var mean = reduce(Op::ReduceMean, x, axes);
  const Var deviation = x - mean;
  const Var factor = inverse_rms(deviation, axes, io.attributes.real("epsilon", 1e-5F));
  const Var y = deviation * factor * widen(io[1]);
  const DType stash = dtype_from_onnx(io.attributes.integer("stash_type", 1));
  return {cast(plus(y, widen(io[2])), dtype), cast(mean, stash), cast(factor, stash)};
}

Vars LayerNormalization::gradient(Backward& io) const {
  const auto mean = [](Var v) { return reduce(Op::ReduceMean, v, {-1}); };
  const Var deviation = io[0] - mean(io[0]);
  const Var factor = inverse_rms(deviation, {-1}, epsilon);
  const Var z = deviation * factor;
  const Var g = io.gradient() * io[1];
  return {(g - mean(g) - z * mean(g * z)) * factor, sum_to(io.gradient() * z, io[1]),
          sum_to(io.gradient(), io[1])};
}

Table normalization_table() {
  return {
      define<Softmax>("Softmax", {1}),
      define<LogSoftmax>("LogSoftmax", {1}),
      define<Hardmax>("Hardmax", {1}),
      define<expand_batch_normalization>("BatchNormalization", {5}),
      define<BatchNormInternal>("com.microsoft.BatchNormInternal", {5}),
      define<LayerNormalization>("LayerNormalization", {2, 3}),
  };
}

}  // namespace skerry::ops
