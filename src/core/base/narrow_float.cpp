#include "core/base/convert.h"

#include <algorithm>
#include <bit>

namespace skerry {
namespace {

constexpr std::uint32_t none = ~0U;
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  int mantissa_bits;
  int bias;
  std::uint32_t sign;      // The sign bit
  std::uint32_t largest;   // The largest finite magnitude
  std::uint32_t infinity;  // Or `none`
  std::uint32_t nan;       // The sign bit alone in formats that have no negative zero
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    case DType::bf16: return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case DType::f8e4m3fn: return {3, 7, 0x80, 0x7e, none, 0x7f};
    case DType::f8e4m3fnuz: return {3, 8, 0x80, 0x7f, none, 0x80};
    case DType::f8e5m2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz: return {2, 16, 0x80, 0x7f, none, 0x80};
    case DType::f4e2m1: return {1, 1, 0x8, 0x7, none, none};
    default: fail("{} is not a narrow float type", dtype);
  }
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

/// float8_e8m0 is a bare exponent. It rounds up, as Cast does by default.
std::uint32_t encode_exponent(double value, Overflow overflow) {
  if (std::isnan(value)) return 0xff;
  const double exponent = std::ceil(std::log2(std::abs(value))) + 127;
  if (overflow == Overflow::special && (exponent < 0 || exponent > 254)) return 0xff;
  return static_cast<std::uint32_t>(std::clamp(exponent, 0.0, 254.0));
}

}  // namespace

double decode_float(DType dtype, std::uint32_t bits) {
  if (dtype == DType::f8e8m0)
    return bits == 0xff ? nan : power_of_two(static_cast<int>(bits) - 127);
  const Format f = format_of(dtype);
  const std::uint32_t magnitude = bits & (f.sign - 1);
  const double sign = (bits & f.sign) != 0 ? -1 : 1;
  if (magnitude == f.infinity) return sign * std::numeric_limits<double>::infinity();
  if (bits == f.nan || magnitude > f.largest) return std::copysign(nan, sign);
  const int exponent = std::max(static_cast<int>(magnitude >> f.mantissa_bits), 1);
  const std::uint32_t steps = magnitude - ((exponent - 1) << f.mantissa_bits);
  return sign * steps * power_of_two(exponent - f.bias - f.mantissa_bits);
}

std::uint32_t encode_float(DType dtype, double value, Overflow overflow) {
  if (dtype == DType::f8e8m0) return encode_exponent(value, overflow);
  const Format f = format_of(dtype);
  const std::uint32_t sign = std::signbit(value) ? f.sign : 0;
  if (std::isnan(value)) return f.nan == none ? f.sign : f.nan | sign;

  const double size = std::min(std::abs(value), 0x1p200);
  const int binade = static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - 1023;
  const int exponent = std::max(binade + f.bias, 1);
  // A mantissa that rounds up to the next power of two carries into the exponent by itself.
  const double steps = std::nearbyint(size * power_of_two(f.bias + f.mantissa_bits - exponent));
  const auto magnitude = ((exponent - 1) << f.mantissa_bits) + static_cast<std::uint32_t>(steps);

  if (magnitude == 0 && f.nan == f.sign) return 0;
  if (magnitude <= f.largest) return magnitude | sign;
  const bool saturates = f.nan == none || (overflow == Overflow::saturate && bits_of(dtype) == 8);
  return sign | (saturates ? f.largest : f.infinity != none ? f.infinity : f.nan);
}

}  // namespace skerry
