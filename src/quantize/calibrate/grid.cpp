#include "quantize/calibrate/grid.h"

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

Grid::Grid(Range range, int bits, const Constraints& constraints, bool balanced) {
  const int half = 1 << (bits - 1);
  // Samples that are all zero, such as a first recurrent state, say nothing of the sign.
  const bool drops_sign =
      constraints.unsigned_if_possible && !balanced && range.min >= 0 && range.max > 0;
  if (balanced || (constraints.signed_activations && !drops_sign)) {
    dtype = bits == 8 ? DType::i8 : DType::i16;
    least = -half;
  } else {
    dtype = bits == 8 ? DType::u8 : DType::u16;
    least = 0;
  }
  most = least + 2 * half - 1;
  range = range.width() > 0 ? range.with_zero() : Range{0, 1};
  const double low = range.min;
  const double high = range.max;
  if (balanced || (constraints.symmetric_activations && !drops_sign)) {
    scale = allowed_scale(std::max(-low, high) / (half - 1), constraints);
    zero = least + half;
  } else {
    scale = allowed_scale((high - low) / (most - least), constraints);
    // Any room that a rounded scale leaves is shared in proportion.
    zero = least + static_cast<int>(std::lrint(-low / (high - low) * (most - least)));
  }
}

Range Grid::span() const {
  return {static_cast<float>(least - zero) * scale, static_cast<float>(most - zero) * scale};
}

Tensor Grid::round(const Tensor& values) const {
  Tensor rounded = values.clone();
  const Range limits = span();
  for (float& x : rounded.values<float>())
    x = nearest(std::clamp(x, limits.min, limits.max) / scale) * scale;
  return rounded;
}

Tensor Grid::quantize(const Tensor& values) const {
  Tensor steps = values.clone();
  const Range limits = span();
  for (float& x : steps.values<float>())
    x = nearest(std::clamp(x, limits.min, limits.max) / scale) + static_cast<float>(zero);
  return converted(steps, dtype);
}

}  // namespace skerry::quantization
