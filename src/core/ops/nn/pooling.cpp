// Pooling in ONNX's layout. Float32 is lowered to the operators of layers.cpp.

#include "backends/cpu/plain/plain.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/max_pool_gradient.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// A flat position in a stack of planes, with each plane's axes in the opposite order.
Index column_major(Index position, const Window& window) {
  Index pixel = 0;
  for (auto s = window.rbegin(); s != window.rend(); position /= s->size, ++s) {
    pixel = pixel * s->size + position % s->size;
  }
  return position * volume(window, &WindowAxis::size) + pixel;
}

struct Pool final : Operator {
  WindowAttributes window;
  Pooling pooling;
  bool column_major_indices;

  explicit Pool(const Node& node)
      : window(node.attributes),
        pooling(node.op == Op::MaxPool                      ? Pooling::maximum
                : node.attributes.flag("count_include_pad") ? Pooling::padded_average
                                                            : Pooling::average),
        column_major_indices(node.attributes.flag("storage_order")) {
    require(!window.kernel.empty(), "the attribute 'kernel_shape' is missing");
  }

  void infer(Inference& io) const override {
    const Dims x = io.dims(0, static_cast<int>(window.kernel.size()) + 2);
    element_count(window.kernel);
    Dims y = window.output(std::span(x).subspan(2), to_dims(window.kernel));
    y.insert(y.begin(), {x[0], x[1]});
    if (pooling == Pooling::maximum) io.set(1, DType::i64, y);
    io.set(0, io.type(0).dtype, std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    io.describe("plain");
    const Dims& x = io.dims(0);
    return
        [this, dtype = io.dtype(0), planes = (x[0] * x[1]).value(), count = io.out_size(),
         slides = window.window(std::span(x).subspan(2), to_dims(window.kernel))](const Frame& f) {
          auto* indices = f.out<Index>(1);
          cpu::plain_pool(f.pool, dtype, pooling, planes, slides, f.in(0), f.out(), indices);
          for (Index i = 0; i < count && indices != nullptr && column_major_indices; ++i) {
            if (indices[i] >= 0) indices[i] = column_major(indices[i], slides);
          }
        };
  }

  Vars gradient(Backward& io) const override {
    const Var g = io.gradient();
    if (!g) return {};
    if (pooling == Pooling::maximum)
      return {emit(MaxPoolGradient{io.node().attributes}, {g, cast(io[0], g.dtype())})};

    // It is a depthwise layer with weights of 1, whose outputs are divided by their counts.
    const Window slides = window.window(std::span(io.dims(0)).subspan(2), to_dims(window.kernel));
    Var shares = scalar_like(g, 1);
    Ints pads(2 * slides.size());
    for (std::size_t axis = 0; axis < slides.size(); ++axis) {
      const WindowAxis& s = slides[axis];
      std::vector<double> counts;
      for (Index i = 0; i < s.out; ++i) {
        const Index taps = pooling == Pooling::average ? taps_inside(s, i).count
                                                       : taps_before(s, i, s.size + s.pad_end);
        counts.push_back(static_cast<double>(std::max<Index>(taps, 1)));
      }
      Shape column(slides.size() - axis, 1);
      column[0] = s.out;
      shares = shares / cast(io.builder.constant(Tensor::of(column, counts)), g.dtype());
      pads[axis] = s.pad_begin;
      pads[axis + slides.size()] =
          std::max<Index>((s.out - 1) * s.stride + reach(s) - s.pad_begin - s.size, 0);
    }
    Shape filters = window.kernel;
    filters.insert(filters.begin(), {io.dims(0)[1].value(), 1});
    Attributes a = {{"group", filters[0]}, {"pads", pads}};
    if (!window.strides.empty()) a.set({"strides", window.strides});
    if (!window.dilations.empty()) a.set({"dilations", window.dilations});
    const Var ones = call(Op::Expand, {scalar_like(g, 1), io.builder.ints(filters)});
    return {call(Op::ConvGrad, {g * shares, io[0], ones}, a)};
  }
};

}  // namespace

Table pooling_table() {
  return {
      define<Pool>("MaxPool", {1}),
      define<Pool>("AveragePool", {1}),
  };
}

}  // namespace skerry::ops
