#include "core/base/convert.h"

#include <algorithm>
#include <array>
#include <bit>

namespace skerry {
namespace {

bool is_native(DType dtype) {
  return dtype == DType::boolean || bits_of(dtype) >= (is_float(dtype) ? 32 : 8);
}

template <class F>
void visit_native(DType dtype, F&& f) {
  dtype == DType::boolean ? f(bool{}) : visit_number(dtype, f);
}

void convert_native(DType from, const void* in, DType to, void* out, Index count) {
  // Any byte but 0 is true, whoever wrote it.
  visit_number(from == DType::boolean ? DType::u8 : from, [&]<class From>(From) {
    visit_native(to, [&]<class To>(To) {
      const auto* x = static_cast<const From*>(in);
      std::transform(x, x + count, static_cast<To*>(out),
                     [](From value) { return numeric_cast<To>(value); });
    });
  });
}

void widen(DType from, const std::byte* in, double* out, Index count) {
  if (is_native(from)) return convert_native(from, in, DType::f64, out, count);
  const int bits = bits_of(from);
  const bool is_signed = from == DType::i4 || from == DType::i2;
  for (Index i = 0; i < count; ++i) {
    const int code = bits == 16 ? reinterpret_cast<const std::uint16_t*>(in)[i]
                                : std::to_integer<int>(in[i]) & ((1 << bits) - 1);
    const bool negative = is_signed && code >> (bits - 1) != 0;
    out[i] = is_float(from) ? decode_float(from, code) : code - (negative ? 1 << bits : 0);
  }
}

void narrow(const double* in, DType to, std::byte* out, Index count, Overflow overflow) {
  if (is_native(to)) return convert_native(DType::f64, in, to, out, count);
  const int bits = bits_of(to);
  for (Index i = 0; i < count; ++i) {
    const Index code = is_float(to) ? encode_float(to, in[i], overflow)
                                    : numeric_cast<Index>(in[i]) & ((1 << bits) - 1);
    if (bits == 16) {
      reinterpret_cast<std::uint16_t*>(out)[i] = static_cast<std::uint16_t>(code);
    } else {
      out[i] = static_cast<std::byte>(code);
    }
  }
}

/// ONNX leaves a float outside a narrow integer's range undefined, and its releases disagree on it.
void check_range(std::span<const double> values, DType to) {
  const int count = 1 << bits_of(to);
  const int least = to == DType::i4 || to == DType::i2 ? -count / 2 : 0;
  for (const double x : values) {
    require(x > least - 1 && x < least + count,
            "{} is outside the range of {}; clip it to {}..{} first", x, to, least,
            least + count - 1);
  }
}

// Half precision to and from float32, with selections in place of branches so that loops vectorise.

constexpr std::int32_t float_infinity = 0x7f800000;
constexpr std::int32_t half_rebias = (127 - 15) << 23;
constexpr float least_normal_half = 0x1p-14F;

std::int32_t bits_in(float x) { return std::bit_cast<std::int32_t>(x); }

float from_float16(std::uint16_t half) {
  const std::int32_t magnitude = half & 0x7fff;
  const std::int32_t normal = (magnitude << 13) + half_rebias;
  const std::int32_t subnormal = bits_in(static_cast<float>(magnitude) * 0x1p-24F);
  const std::int32_t finite = magnitude < 0x400 ? subnormal : normal;
  return std::bit_cast<float>(finite | (magnitude >= 0x7c00 ? float_infinity : 0) |
                              (half & 0x8000) << 16);
}

float from_bfloat16(std::uint16_t half) { return std::bit_cast<float>(std::uint32_t{half} << 16); }

/// `magnitude` without its last `bits`, rounded to even.
std::int32_t shift_rounding(std::int32_t magnitude, int bits) {
  return (magnitude + (1 << (bits - 1)) - 1 + (magnitude >> bits & 1)) >> bits;
}

std::uint16_t with_sign_of(float x, std::int32_t magnitude) {
  return static_cast<std::uint16_t>((bits_in(x) >> 16 & 0x8000) | magnitude);
}

std::uint16_t to_float16(float x) {
  const std::int32_t magnitude = bits_in(std::abs(x));
  const std::int32_t normal = std::min(shift_rounding(magnitude - half_rebias, 13), 0x7c00);
  // Near 0.5 a float32 has the spacing of float16's subnormals, so the addition rounds to them.
  const std::int32_t subnormal = bits_in(std::abs(x) + 0.5F) - bits_in(0.5F);
  const std::int32_t number = magnitude < bits_in(least_normal_half) ? subnormal : normal;
  return with_sign_of(x, magnitude > float_infinity ? 0x7e00 : number);
}

std::uint16_t to_bfloat16(float x) {
  const std::int32_t magnitude = bits_in(std::abs(x));
  return with_sign_of(x, shift_rounding(magnitude > float_infinity ? 0x7fc00000 : magnitude, 16));
}

template <class From, auto f>
void convert_with(const void* in, void* out, Index count) {
  for (Index i = 0; i < count; ++i)
    static_cast<decltype(f(From{}))*>(out)[i] = f(static_cast<const From*>(in)[i]);
}

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  std::vector<T> result(tensor.size());
  convert(tensor.dtype(), tensor.bytes(), dtype_of<T>, result.data(), tensor.size());
  return result;
}

}  // namespace

void convert(DType from, const void* in, DType to, void* out, Index count, Overflow overflow) {
  if (is_native(from) && is_native(to)) return convert_native(from, in, to, out, count);
  if (from == DType::f32 && to == DType::f16)
    return convert_with<float, to_float16>(in, out, count);
  if (from == DType::f32 && to == DType::bf16)
    return convert_with<float, to_bfloat16>(in, out, count);
  if (from == DType::f16 && to == DType::f32)
    return convert_with<std::uint16_t, from_float16>(in, out, count);
  if (from == DType::bf16 && to == DType::f32)
    return convert_with<std::uint16_t, from_bfloat16>(in, out, count);
  std::array<double, 256> wide{};
  for (Index done = 0; done < count; done += std::ssize(wide)) {
    const Index n = std::min(count - done, std::ssize(wide));
    widen(from, static_cast<const std::byte*>(in) + done * size_of(from), wide.data(), n);
    if (is_float(from) && !is_float(to) && !is_native(to)) {
      check_range(std::span(wide).first(n), to);
    }
    narrow(wide.data(), to, static_cast<std::byte*>(out) + done * size_of(to), n, overflow);
  }
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  convert(tensor.dtype(), tensor.bytes(), dtype, result.bytes(), tensor.size());
  return result;
}

std::vector<Index> to_ints(const Tensor& tensor) { return to_vector<Index>(tensor); }
std::vector<double> to_doubles(const Tensor& tensor) { return to_vector<double>(tensor); }

Tensor scalar_tensor(double value, DType dtype) {
  return converted(Tensor::of<double>({}, {value}), dtype);
}

}  // namespace skerry
