// The two primitives between floats and quantized integers. Each takes values, a scale and a zero
// point; the last two are float32, and broadcast to the first.

#include <limits>

#include "ops/elementwise.h"
#include "ops/expansions.h"

namespace skerry::ops {
namespace {

/// The row function of `f(value, scale, zero)`, with a loop that vectorises for each usual case.
template <class In, auto f>
void scaled_row(const RowOperands& row) {
  const auto* x = static_cast<const In*>(row.in[0]);
  const auto* scale = static_cast<const float*>(row.in[1]);
  const auto* zero = static_cast<const float*>(row.in[2]);
  auto* y = static_cast<decltype(f(In{}, 0, 0))*>(row.out);
  const auto [x_step, scale_step, zero_step] = row.step;
  const Index count = row.count;
  if (x_step == 1 && zero_step == 0 && count > 0) {
    const float first_scale = *scale;
    const float first_zero = *zero;
    if (scale_step == 0) {
      for (Index i = 0; i < count; ++i) y[i] = f(x[i], first_scale, first_zero);
    } else {
      for (Index i = 0; i < count; ++i) y[i] = f(x[i], scale[i], first_zero);
    }
    return;
  }
  for (Index i = 0; i < count; ++i)
    y[i] = f(x[i * x_step], scale[i * scale_step], zero[i * zero_step]);
}

/// NaN becomes the least value.
template <class T, bool multiplies>
T quantized(float x, float scale, float zero) {
  constexpr float rounder = 0x1.8p23F;  // Sums with it have no fraction
  const float least = std::numeric_limits<T>::min() - zero;
  const float most = std::numeric_limits<T>::max() - zero;
  float steps = multiplies ? x * scale : x / scale;
  steps = steps > least ? steps : least;
  steps = steps < most ? steps : most;
  return static_cast<T>(static_cast<std::int32_t>(steps + rounder - rounder + zero));
}

template <class T>
float dequantized(T x, float scale, float zero) {
  return (static_cast<float>(x) - zero) * scale;
}

void infer_scaled(Inference& io, DType dtype) {
  io.set(0, Type{dtype, io.type(0).dims});
  require_broadcasts_to(io.dims(1), io.dims(0), "the scale");
  require_broadcasts_to(io.dims(2), io.dims(0), "the zero point");
}

struct Quantize final : Operator {
  DType to;
  bool multiplies;  // By the scale, which otherwise divides

  explicit Quantize(const Attributes& a)
      : to(dtype_from_onnx(a.integer("to"))), multiplies(a.flag("multiplies")) {}

  void infer(Inference& io) const override { infer_scaled(io, to); }

  Kernel prepare(Binding& io) const override {
    io.describe("quantize");
    return map_rows(io, visit_among<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t>(
                            to, [&]<class T>(T) -> RowFunction {
                              if (multiplies) return scaled_row<float, quantized<T, true>>;
                              return scaled_row<float, quantized<T, false>>;
                            }));
  }
};

struct Dequantize final : Operator {
  void infer(Inference& io) const override { infer_scaled(io, DType::f32); }

  Kernel prepare(Binding& io) const override {
    io.describe("dequantize");
    return map_rows(io, visit_among<std::uint8_t, std::int8_t, std::int32_t, float>(
                            io.dtype(0), []<class T>(T) -> RowFunction {
                              return scaled_row<T, dequantized<T>>;
                            }));
  }
};

}  // namespace

Table linear_quantization_table() {
  return {
      define<Quantize>("skerry.Quantize", {3}, elementwise),
      define<Dequantize>("skerry.Dequantize", {3}, elementwise),
  };
}

}  // namespace skerry::ops
