// The kernels of Quantize and Dequantize. Unsigned bytes and int16 with one scale take a vector
// kernel. Any other case takes a plain loop, which the build has the compiler vectorise.

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "backends/cpu/lower/packed_layers.h"

namespace skerry::cpu {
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
template <class T>
T quantized(float x, float scale, float zero) {
  constexpr float rounder = 0x1.8p23F;  // Adding this rounds a float to a whole number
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

/// A kernel that calls `fast(frame, first, count, scale, zero_point)` for unsigned bytes or int16
/// with one scale and one whole zero point, and else runs `general`.
template <class Fast>
Kernel with_vector_kernel(Binding& io, DType dtype, Kernel general, Fast fast) {
  using In = ops::Quantize::Input;
  if ((dtype != DType::u8 && dtype != DType::i16) || io.size(In::scale) != 1 ||
      io.size(In::zero_point) != 1)
    return general;
  return
      [general = std::move(general), fast, count = io.out_size(),
       least = QuantParams{dtype}.lowest(), most = QuantParams{dtype}.highest()](const Frame& f) {
        const float zero = *f.in<float>(In::zero_point);
        if (zero != std::clamp<double>(std::floor(zero), least, most)) return general(f);
        f.pool.run_ranges(count, 1, [&](Index begin, Index end, int) {
          fast(f, begin, end - begin, *f.in<float>(In::scale), static_cast<int>(zero));
        });
      };
}

Kernel bind_quantize(const ops::Quantize& op, Binding& io) {
  io.describe("quantize");
  const auto row = visit_among<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t>(
      op.to, []<class T>(T) -> RowFunction { return scaled_row<float, quantized<T>>; });
  const auto fast = [&integers = *io.kernels().integers, is_wide = op.to == DType::i16](
                        const Frame& f, Index first, Index count, float scale, int zero) {
    const float* x = f.in<float>(0) + first;
    is_wide ? integers.quantize_shorts(x, scale, zero, f.out<std::int16_t>() + first, count)
            : integers.quantize(x, scale, {zero}, f.out<Byte>() + first, count);
  };
  return with_vector_kernel(io, op.to, map_rows(io, row), fast);
}

Kernel bind_dequantize(const ops::Dequantize& /*op*/, Binding& io) {
  io.describe("dequantize");
  const auto row = visit_among<std::uint8_t, std::int8_t, std::int16_t, std::int32_t, float>(
      io.dtype(0), []<class T>(T) -> RowFunction { return scaled_row<T, dequantized<T>>; });
  const auto fast = [&integers = *io.kernels().integers, is_wide = io.dtype(0) == DType::i16](
                        const Frame& f, Index first, Index count, float scale, int zero) {
    float* y = f.out<float>() + first;
    is_wide ? integers.dequantize_shorts(f.in<std::int16_t>(0) + first, zero, scale, y, count)
            : integers.dequantize({f.in<Byte>(0) + first}, zero, scale, {y}, 1, count);
  };
  return with_vector_kernel(io, io.dtype(0), map_rows(io, row), fast);
}

/// Rounds as the operator's expansion does, and like that one gives a scale of NaN for a NaN.
Kernel bind_dynamic_quantize(const DynamicQuantize& /*op*/, Binding& io) {
  io.describe("quantize");
  io.scratch(io.threads() * Index{sizeof(Extremes)});
  return [&integers = *io.kernels().integers, count = io.size(0),
          threads = io.threads()](const Frame& f) {
    const std::span found(f.scratch<Extremes>(), threads);
    const auto joined = [&](std::span<const Extremes> parts) {
      return integers.extremes(&parts.data()->least, 2 * std::ssize(parts));
    };
    std::ranges::fill(found, Extremes{});
    f.pool.run_ranges(count, 1, [&](Index begin, Index end, int worker) {
      const Extremes part = integers.extremes(f.in<float>(0) + begin, end - begin);
      found[worker] = joined(std::array{found[worker], part});
    });
    const auto [least, most] = joined(found);
    const float scale = most - least == 0 ? 1 : (most - least) / 255;
    const Byte zero = quantized<Byte>(-least, scale, 0);
    if (f.out(1) != nullptr) *f.out<float>(1) = scale;
    if (f.out(2) != nullptr) *f.out<Byte>(2) = zero;
    if (f.out() == nullptr) return;
    f.pool.run_ranges(count, 1, [&](Index begin, Index end, int) {
      integers.quantize(f.in<float>(0) + begin, scale, {zero}, f.out<Byte>() + begin, end - begin);
    });
  };
}

}  // namespace

Binders quantize_binders() {
  return {binder<ops::Quantize, bind_quantize>(), binder<ops::Dequantize, bind_dequantize>(),
          binder<DynamicQuantize, bind_dynamic_quantize>()};
}

}  // namespace skerry::cpu
