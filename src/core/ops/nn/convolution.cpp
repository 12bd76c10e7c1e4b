// Convolution in ONNX's layout. Float32 is lowered to the operators of layers.cpp.

#include "backends/cpu/plain/plain.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

std::span<const Dim> spatial(const Dims& dims) { return std::span(dims).subspan(2); }

struct Conv final : Operator {
  WindowAttributes window;
  Index groups;

  explicit Conv(const Attributes& a) : window(a), groups(a.integer("group", 1)) {
    require(groups > 0, "'group' is {}, but should be positive", groups);
  }

  void infer(Inference& io) const override {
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

  Kernel prepare(Binding& io) const override {
    const Dims& w = io.dims(1);
    const ConvShape shape{io.dims(0)[0].value(), groups, w[1].value(), w[0].value() / groups,
                          window.window(spatial(io.dims(0)), spatial(w))};
    io.describe("plain", shape.macs());
    return [shape, dtype = io.dtype(0)](const Frame& f) {
      cpu::plain_conv(f.pool, dtype, shape, f.in(0), f.in(1), f.in(2), f.out());
    };
  }

  Vars gradient(Backward& io) const override {
    return io.builder.add(Op::ConvGrad, {io.gradient(), io[0], io[1]}, io.node().attributes, 3);
  }
};

}  // namespace

Table convolution_table() { return {define<Conv>("Conv", {2, 3})}; }

}  // namespace skerry::ops
