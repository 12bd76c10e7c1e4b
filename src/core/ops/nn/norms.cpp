// Normalization over instances, groups and neighbours, and by norms; pooling by norms.

#include <limits>

#include "core/ops/common/expansions.h"
#include "core/ops/common/window_attributes.h"

namespace skerry::ops {
namespace {

/// An operator whose output is like input 0, which holds floats.
template <Vars (*expansion)(Expansion&)>
struct Normalizer final : Operator {
  Vars expand(Expansion& io) const override { return expansion(io); }

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    require(is_float(io.dtype(0)), "the input should hold floats");
  }
};

void require_channels(const Operands& io) {
  require(io.rank(0) >= 2, "the input should have a batch and a channel axis");
}

/// Normalizes the axes from 2 on. `scale` and `bias` broadcast to `x`.
Var standardized(Expansion& io, Var x, Var scale, Var bias) {
  const Ints axes = axes_between(2, x.rank());
  const Var deviation = x - reduce(Op::ReduceMean, x, axes);
  const Var variance = reduce(Op::ReduceMean, deviation * deviation, axes);
  const float epsilon = io.attributes.real("epsilon", 1e-5F);
  return deviation * (scale / call(Op::Sqrt, {variance + epsilon})) + bias;
}

void require_parameters(Expansion& io, Dim count) {
  for (const int i : {1, 2})
    require(io.matches(io.dims(i, 1)[0], count), "input {} should have {} elements", i, count);
}

Vars expand_instance_normalization(Expansion& io) {
  require_channels(io);
  require_parameters(io, io.dims(0)[1]);
  return {standardized(io, io[0], along_channels(io[1], io.rank(0)),
                       along_channels(io[2], io.rank(0)))};
}

Vars expand_group_normalization(Expansion& io) {
  require_channels(io);
  const Index groups = io.attributes.integer("num_groups");
  // Before opset 21, the scale and the bias had one value for each group.
  const bool per_group = io.node().opset < 21;
  const Index channels = per_group ? io.dims(0)[1].value() : io.size(1);
  require_parameters(io, per_group ? groups : io.dims(0)[1]);
  require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels,
          groups);
  const auto spread = [&](Var v) {
    return unsqueeze(regroup(v, 0, 1, {groups, per_group ? 1 : channels / groups}),
                     axes_between(2, io.rank(0)));
  };
  const Var x = regroup(io[0], 1, 2, {groups, channels / groups});
  return {regroup(standardized(io, x, spread(io[1]), spread(io[2])), 1, 3, {channels})};
}

/// Also ONNX Runtime's SimplifiedLayerNormalization, which may give the factor too.
Vars expand_rms_normalization(Expansion& io) {
  const Attributes& a = io.attributes;
  require(is_float(io.dtype(0)) && is_float(io.dtype(1)), "the inputs should hold floats");
  require_broadcasts_to(io, io.dims(1), io.dims(0), "the scale");
  const int axis = normalize_axis(a.integer("axis", -1), io.rank(0));
  const Var scale = widen(io[1]);
  const Var x = widen(io[0]);
  const Var factor = inverse_rms(x, axes_between(axis, io.rank(0)), a.real("epsilon", 1e-5F));
  return {cast(cast(x * factor, scale.dtype()) * scale, io.dtype(1)), cast(factor, DType::f32)};
}

Vars expand_mean_variance_normalization(Expansion& io) {
  const Attributes& a = io.attributes;
  Ints axes = a.has("axes") ? a.ints("axes") : Ints{0, 2, 3};
  if (io.node().opset < 9) {
    // ONNX's experimental form, which CNTK wrote.
    axes = axes_between(a.flag("across_channels") ? 1 : 2, io.rank(0));
    axes.push_back(0);
  }
  if (axes.empty()) axes = axes_between(0, io.rank(0));
  const Var deviation = io[0] - reduce(Op::ReduceMean, io[0], axes);
  if (!a.flag("normalize_variance", true)) return {deviation};
  const Var variance = reduce(Op::ReduceMean, deviation * deviation, axes);
  return {deviation / (call(Op::Sqrt, {variance}) + a.real("epsilon", 1e-9F))};
}

/// The node's p-norm, where `sum` adds up the powers.
Var norm(Expansion& io, Var x, FunctionRef<Var(Var)> sum) {
  const auto p = static_cast<double>(io.attributes.integer("p", 2));
  require(p >= 1, "'p' is {}, but should be at least 1", p);
  require(is_float(x.dtype()), "the input should hold floats");
  if (p == 2) return call(Op::Sqrt, {sum(x * x)});
  if (p == 1) return sum(call(Op::Abs, {x}));
  return call(Op::Pow,
              {sum(call(Op::Pow, {call(Op::Abs, {x}), scalar_like(x, p)})), scalar_like(x, 1 / p)});
}

Vars expand_lp_normalization(Expansion& io) {
  const Ints axes = {io.attributes.integer("axis", -1)};
  const auto [least, most] = visit_float(io.dtype(0), []<class T>(T) {
    return std::pair<double, double>(std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  });
  const Vars bounds = {scalar_like(io[0], least), scalar_like(io[0], most)};
  // Scaling by the peak keeps powers in range, and the lower bound keeps all zeros at zero.
  const Var peak = reduce(Op::ReduceMax, call(Op::Abs, {io[0]}), axes);
  const Var x = io[0] / call(Op::Clip, {peak, bounds[0], bounds[1]});
  const Var length = norm(io, x, [&](Var v) { return reduce(Op::ReduceSum, v, axes); });
  return {x / call(Op::Max, {length, bounds[0]})};
}

Vars expand_lrn(Expansion& io) {
  constexpr Index largest_size = 1024;
  const Attributes& a = io.attributes;
  const Index size = a.integer("size");
  require(size >= 1 && size <= largest_size, "'size' is {}, but should be from 1 to {}", size,
          largest_size);
  require_channels(io);
  const Var x = io[0];
  const Var squares =
      call(Op::Pad, {x * x, io.builder.ints({(size - 1) / 2, size / 2}), {}, io.builder.ints({1})});
  Var sum;
  for (Index i = 0; i < size; ++i)
    sum = plus(slice(squares, 1, i, i == size - 1 ? max_elements : i + 1 - size), sum);
  const Var base = sum * (a.real("alpha", 1e-4F) / static_cast<double>(size)) + a.real("bias", 1);
  const float beta = a.real("beta", 0.75F);
  if (beta != 0.75F) return {x / call(Op::Pow, {base, scalar_like(x, beta)})};
  const Var root = call(Op::Sqrt, {base});
  return {x / (root * call(Op::Sqrt, {root}))};
}

Vars expand_global_lp_pool(Expansion& io) {
  require_channels(io);
  const Ints axes = axes_between(2, io.rank(0));
  return {norm(io, io[0], [&](Var v) { return reduce(Op::ReduceSum, v, axes); })};
}

Vars expand_lp_pool(Expansion& io) {
  Attributes attributes = io.attributes;
  const WindowAttributes window(attributes);
  attributes.set({"count_include_pad", 1});
  attributes.erase("ceil_mode");
  if (window.ceil_mode && window.padding == WindowAttributes::Padding::listed) {
    // Pads take the place of `ceil_mode`, so that all windows have the same size.
    const int axes = static_cast<int>(window.kernel.size());
    window.check_rank(axes);
    const Dims x = io.dims(0, axes + 2);
    const Window sliding = window.window(std::span(x).subspan(2), to_dims(window.kernel));
    attributes.set({"pads", covering_pads(sliding)});
  }
  const auto taps = static_cast<double>(element_count(window.kernel));
  return {norm(io, io[0], [&](Var v) { return call(Op::AveragePool, {v}, attributes) * taps; })};
}

}  // namespace

Table norms_table() {
  return {
      define<Normalizer<expand_instance_normalization>>("InstanceNormalization", {3}),
      define<Normalizer<expand_group_normalization>>("GroupNormalization", {3}),
      define<expand_rms_normalization>("RMSNormalization", {2}, keeps_half),
      define<expand_rms_normalization>("SimplifiedLayerNormalization", {2}, keeps_half),
      define<Normalizer<expand_mean_variance_normalization>>("MeanVarianceNormalization", {1}),
      define<Normalizer<expand_lp_normalization>>("LpNormalization", {1}),
      define<Normalizer<expand_lrn>>("LRN", {1}),
      define<expand_global_lp_pool>("GlobalLpPool", {1}),
      define<expand_lp_pool>("LpPool", {1}),
  };
}

}  // namespace skerry::ops
