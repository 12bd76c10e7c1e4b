#include "quantize/model/range.h"

#include <array>
#include <cmath>

#include "core/base/convert.h"

namespace skerry::quantization {

Range range_of(std::span<const float> values) {
  // Independent lanes, which the compiler keeps in vectors.
  constexpr std::size_t lanes = 32;
  Range range;
  std::size_t i = 0;
  if (values.size() >= 4 * lanes) {
    std::array<float, lanes> low{};
    std::array<float, lanes> high{};
    low.fill(range.min);
    high.fill(range.max);
    for (; i + lanes <= values.size(); i += lanes) {
      for (std::size_t j = 0; j < lanes; ++j) {
        low[j] = std::min(low[j], values[i + j]);
        high[j] = std::max(high[j], values[i + j]);
      }
    }
    for (std::size_t j = 0; j < lanes; ++j) range.include({low[j], high[j]});
  }
  for (; i < values.size(); ++i) range.include({values[i], values[i]});
  return range;
}

float allowed_scale(double scale, const Constraints& constraints) {
  // A bias's scale is the product of two, and must still be a normal number.
  scale = std::clamp(scale, 0x1p-60, 0x1p126);
  return static_cast<float>(constraints.power_of_two_scales ? std::exp2(std::ceil(std::log2(scale)))
                                                            : scale);
}

QuantParams params_for(Range range, int bits, const Constraints& constraints, bool symmetric) {
  const int half = 1 << (bits - 1);
  // Samples that are all zero, such as a first recurrent state, say nothing of the sign.
  const bool drops_sign =
      constraints.unsigned_if_possible && !symmetric && range.min >= 0 && range.max > 0;
  const bool is_signed = symmetric || (constraints.signed_activations && !drops_sign);
  const DType dtype =
      is_signed ? (bits == 8 ? DType::i8 : DType::i16) : (bits == 8 ? DType::u8 : DType::u16);
  const int least = is_signed ? -half : 0;
  const int steps = 2 * half - 1;
  range = range.width() > 0 ? range.with_zero() : Range{0, 1};
  const double low = range.min;
  const double high = range.max;
  if (symmetric || (constraints.symmetric_activations && !drops_sign))
    return {dtype, {allowed_scale(std::max(-low, high) / (half - 1), constraints)}, {least + half}};
  // If the scale is rounded up, the spare room goes to both sides in proportion.
  return {dtype,
          {allowed_scale((high - low) / steps, constraints)},
          {least + std::lrint(-low / (high - low) * steps)}};
}

Range range_of(const QuantParams& quant) {
  const auto [low, high] = quant.real_range();
  return {static_cast<float>(low), static_cast<float>(high)};
}

Tensor fake_quantized(const Tensor& values, const QuantParams& quant) {
  Tensor rounded = values.clone();
  const Range limits = range_of(quant);
  const float scale = quant.scale();
  for (float& x : rounded.values<float>())
    x = nearest(std::clamp(x, limits.min, limits.max) / scale) * scale;
  return rounded;
}

Tensor quantized(const Tensor& values, const QuantParams& quant) {
  Tensor integers = values.clone();
  const Range limits = range_of(quant);
  for (float& x : integers.values<float>())
    x = nearest(std::clamp(x, limits.min, limits.max) / quant.scale()) +
        static_cast<float>(quant.zero_point());
  return converted(integers, quant.dtype);
}

}  // namespace skerry::quantization
