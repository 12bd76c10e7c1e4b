#pragma once

// What the tests of kernels that compute with numbers share.

#include <bit>
#include <cstring>

#include "backends/gpu/move_cases.h"
#include "core/base/convert.h"

namespace skerry::gpu {

inline constexpr DType every_integer[] = {DType::i8,  DType::u8,  DType::i16, DType::u16,
                                          DType::i32, DType::u32, DType::i64, DType::u64};

/// The integers of that type with the last bits of `values`.
inline Tensor wrapped(const Shape& shape, const Ints& values, DType dtype) {
  return visit_integer(dtype, [&]<class T>(T) {
    return Tensor::of(shape, std::vector<T>(values.begin(), values.end()));
  });
}

/// The ends of the type's range, small numbers, and random ones of every size.
inline Ints telling_integers(TwinCase& c, DType dtype) {
  const auto half = static_cast<Index>(std::uint64_t{1} << (bits_of(dtype) - 1));
  Ints values = {0, 1, -1, 2, -2, 3, -7, 7, 8, 31, 32, 63, 64, half, ~half, half + 1};
  for (int shift = 0; shift < 64; shift += 4)
    values.push_back(c.between(INT64_MIN, INT64_MAX) >> shift);
  return values;
}

/// Normal floats of every size and both signs, many of a common size, ties, and the special ones.
inline std::vector<float> telling_floats(TwinCase& c, Index count) {
  std::vector<float> values = {NAN};
  for (const float x : {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 2.5F, 3.0F, 88.5F, 255.5F, 0x1p31F, 0x1p63F,
                        0x1p64F, 0.99999994F, 1.0000001F, 3.14159274F, 3.4e38F, INFINITY})
    values.insert(values.end(), {x, -x});
  while (std::ssize(values) < count) {
    const Index exponent = values.size() % 4 == 0 ? c.between(2, 252) : c.between(120, 133);
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(
        c.between(0, 1) << 31 | exponent << 23 | c.between(0, (1 << 23) - 1))));
  }
  return values;
}

}  // namespace skerry::gpu
