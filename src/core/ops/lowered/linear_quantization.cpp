// The two primitives between floats and quantized integers. Each takes values, a scale and a zero
// point; the last two are float32, and broadcast to the first.

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/bind/math/rows.h"
#include "backends/cpu/simd/integer_kernels.h"
#include "core/ops/common/gradients.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// The row function of `f(value, scale, zero)`, with a loop that vectorises for each usual case.
template <class In, auto f>
void scaled_row(const cpu::RowOperands& row) {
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
template <class T>
T quantized(float x, float scale, float zero) {
  constexpr float rounder = 0x1.8p23F;  // Sums with it have no fraction
  const float least = std::numeric_limits<T>::min() - zero;
  const float most = std::numeric_limits<T>::max() - zero;
  float steps = x / scale;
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

/// `general`, but for unsigned bytes with one scale and zero point `fast(frame, first, count,
/// scale, zero)`.
template <class Fast>
Kernel with_byte_kernel(Binding& io, DType dtype, Kernel general, Fast fast) {
  if (dtype != DType::u8 || io.size(1) != 1 || io.size(2) != 1) return general;
  return [general = std::move(general), fast, count = io.out_size()](const Frame& f) {
    const float zero = *f.in<float>(2);
    if (zero != std::clamp(std::floor(zero), 0.0F, 255.0F)) return general(f);
    f.pool.run_ranges(count, 1, [&](Index begin, Index end, int) {
      fast(f, begin, end - begin, *f.in<float>(1), static_cast<int>(zero));
    });
  };
}

struct Quantize final : Operator {
  DType to;

  explicit Quantize(const Attributes& a) : to(dtype_from_onnx(a.integer("to"))) {}

  void infer(Inference& io) const override { infer_scaled(io, to); }

  Kernel prepare(Binding& io) const override {
    io.describe("quantize");
    const auto row = visit_among<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t>(
        to, []<class T>(T) -> cpu::RowFunction { return scaled_row<float, quantized<T>>; });
    return with_byte_kernel(io, to, map_rows(io, row),
                            [kernel = io.kernels().integers->quantize](
                                const Frame& f, Index first, Index count, float scale, int zero) {
                              kernel(f.in<float>(0) + first, scale, {zero},
                                     f.out<cpu::Byte>() + first, count);
                            });
  }

  Vars gradient(Backward& io) const override {
    // As if it did not round. What saturates gets none.
    const Var code = io[0] / io[1] + io[2];
    const float span = 1 << bits_of(to);
    const float least = to == DType::i8 || to == DType::i16 ? -span / 2 : 0;
    return {gate(io.gradient(), code, least - 0.5F, least + span - 0.5F) / io[1]};
  }
};

struct Dequantize final : Operator {
  void infer(Inference& io) const override { infer_scaled(io, DType::f32); }

  Kernel prepare(Binding& io) const override {
    io.describe("dequantize");
    const auto row = visit_among<std::uint8_t, std::int8_t, std::int32_t, float>(
        io.dtype(0), []<class T>(T) -> cpu::RowFunction { return scaled_row<T, dequantized<T>>; });
    return with_byte_kernel(io, io.dtype(0), map_rows(io, row),
                            [kernel = io.kernels().integers->dequantize](
                                const Frame& f, Index first, Index count, float scale, int zero) {
                              kernel({f.in<cpu::Byte>(0) + first}, zero, scale,
                                     {f.out<float>() + first}, 1, count);
                            });
  }

  Vars gradient(Backward& io) const override {
    return {io.gradient() * io[1], io.gradient() * (cast(io[0], DType::f32) - io[2])};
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
