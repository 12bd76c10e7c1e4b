#pragma once

// The types of numbers that kernels compute in, and their source.

#include <bit>

#include "core/base/dtype.h"
#include "core/ops/operands.h"

namespace skerry::gpu {

/// Whether it is an integer of 8 bits or more.
bool is_whole(DType dtype);

/// The type that holds every value of that type: float32, int64, or uint64 if it has no sign.
DType widest_like(DType dtype);

/// The kernels' name for `widest_like(dtype)`.
std::string_view wide_type(DType dtype);

/// The least and the greatest value of float32, an integer or bool, as source of the `wide_type`.
struct Bounds {
  std::string least;
  std::string most;
};
Bounds bounds_of(DType dtype);

/// Objects to a type other than float32, bool, or one that `is_whole`.
std::string number_objection(DType dtype);

template <class T>
std::string needs_numbers(const T& /*op*/, const ops::Operands& io) {
  return number_objection(io.dtype(0));
}

/// The least power of two that is at least `count`.
inline Index power_of_two_for(Index count) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

}  // namespace skerry::gpu
