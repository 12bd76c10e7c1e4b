// Convolution and pooling in ONNX's layout.

#include "core/ops/nn/convolution.h"
#include "core/ops/lowered/max_pool_gradient.h"

namespace skerry::ops {

void ChannelsFirstConv::infer(Inference& io) const {
  const DType dtype = io.common_dtype(0, 2);
  io.set_dtype(0, dtype);
  const Dims& w = io.dims(1);
  require(w.size() >= 3, "the weights should have at least 3 axes");
  const Dims x = io.dims(0, io.rank(1));
  require(!x[1].conflicts(w[1] * groups), "the input has {} channels, but the weights take {}",
          x[1], w[1] * groups);
  require(w[0].value_or(0) % groups == 0, "{} filters do not make {} groups", w[0], groups);
  require(!io.has(2) || !io.dims(2, 1)[0].conflicts(w[0]), "the bias should have {} elements",
          w[0]);
  Dims y = window.output(spatial(x), spatial(w));
  y.insert(y.begin(), {x[0], w[0]});
  io.set(0, dtype, std::move(y));
}

Vars ChannelsFirstPool::gradient(Backward& io) const {
  const Var g = io.gradient();
  if (!g) return {};
  if (pooling == Pooling::maximum)
    return {emit(MaxPoolGradient{io.attributes}, {g, cast(io[0], g.dtype())})};

  // An average pool is a depthwise convolution with weights of 1, whose outputs are divided by
  // their counts of taps.
  const Window axes = window.window(spatial(io.dims(0)), to_dims(window.kernel));
  Var shares = scalar_like(g, 1);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const WindowAxis& s = axes[axis];
    std::vector<double> counts;
    for (Index i = 0; i < s.out; ++i) {
      const Index taps = pooling == Pooling::average ? taps_inside(s, i).count
                                                     : taps_before(s, i, s.size + s.pad_end);
      counts.push_back(static_cast<double>(std::max<Index>(taps, 1)));
    }
    Shape column(axes.size() - axis, 1);
    column[0] = s.out;
    shares = shares / cast(io.builder.constant(Tensor::of(column, counts)), g.dtype());
  }
  Shape filters = window.kernel;
  filters.insert(filters.begin(), {io.dims(0)[1].value(), 1});
  Attributes a = {{"group", filters[0]}, {"pads", covering_pads(axes)}};
  if (!window.strides.empty()) a.set({"strides", window.strides});
  if (!window.dilations.empty()) a.set({"dilations", window.dilations});
  const Var ones = call(Op::Expand, {scalar_like(g, 1), io.builder.ints(filters)});
  return {call(Op::ConvGrad, {g * shares, io[0], ones}, a)};
}

Table convolution_table() {
  return {
      define<ChannelsFirstConv>("Conv", {2, 3}),
      define<ChannelsFirstPool>("MaxPool", {1}),
      define<ChannelsFirstPool>("AveragePool", {1}),
  };
}

}  // namespace skerry::ops
