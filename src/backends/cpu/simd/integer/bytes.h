#pragma once

// Vectors of small integers. After including this, a file of ../isa defines:
//
//   to_ints, to_shorts   which widen bytes
//   from_uint16, from_float16  which load and widen a vector's worth of such numbers
//   to_bytes             which rounds four vectors of floats to even, adds a zero point and
//                        saturates; the floats are at most 255
//   ByteTable            made from 256 bytes, and called on a vector of indices
//   pair_dot             for each lane, the sum plus two products of int16 numbers
//   quad_dot             the same for four bytes by four int8 weights
//   most_pair, signed_quads, has_fast_pairs    as in `IntegerKernels`
//
// and if it has SKERRY_DOT_ISA, for a CPU with that extension:
//
//   extension_dot        `quad_dot`, for four bytes that are the same in all lanes
//   lane_dot             the same for any bytes
//   extension_pair_dot   `pair_dot` in one instruction, if it also has SKERRY_HAS_PAIR_DOT
//   shift_in             `word << 8 | byte`
//
// and if it has SKERRY_MATRIX_ISA:
//
//   matrix_dot           adds the product of two rows of eight bytes with two such columns of int8
//   load_octets          those two rows
//
// Before it, `load_masked` and `store_masked` if it has SKERRY_MASKED_BYTES.

#include "backends/cpu/simd/integer/integer_kernels.h"
#include "backends/cpu/simd/vector.h"

namespace skerry::cpu::SKERRY_ISA {

using Shorts = short __attribute__((vector_size(sizeof(Vec))));
using Bytes = Byte __attribute__((vector_size(sizeof(Vec))));
using HalfBytes = Byte __attribute__((vector_size(sizeof(Vec) / 2)));     // One for each short
using QuarterBytes = Byte __attribute__((vector_size(sizeof(Vec) / 4)));  // One for each lane

/// Copies fewer than `2 * Size` bytes, with no call.
template <int Size>
[[gnu::always_inline]] inline void copy_few(Byte* to, const Byte* from, Index count) {
  const Index taken = count & Size;
  if (taken != 0) __builtin_memcpy(to, from, Size);
  if constexpr (Size > 1) copy_few<Size / 2>(to + taken, from + taken, count);
}

/// The first `count` bytes, or all of them if that is more.
template <class V>
[[gnu::always_inline]] inline V load_bytes(const Byte* p, Index count = sizeof(V)) {
  V v;
  if (count >= Index{sizeof v}) [[likely]] {
    __builtin_memcpy(&v, p, sizeof v);
    return v;
  }
#ifdef SKERRY_MASKED_BYTES
  return load_masked<V>(p, count);
#else
  V few{};
  copy_few<sizeof v / 2>(reinterpret_cast<Byte*>(&few), p, count);
  return few;
#endif
}

template <class V>
[[gnu::always_inline]] inline void store_bytes(Byte* p, V v, Index count = sizeof(V)) {
  if (count >= Index{sizeof v}) [[likely]] {
    __builtin_memcpy(p, &v, sizeof v);
    return;
  }
#ifdef SKERRY_MASKED_BYTES
  store_masked(p, v, count);
#else
  const V few = v;
  copy_few<sizeof v / 2>(p, reinterpret_cast<const Byte*>(&few), count);
#endif
}

/// Piece `i` of `x`, cut into vectors of that type.
template <class V>
[[gnu::always_inline]] inline V piece_of(Bytes x, int i) {
  V piece;
  __builtin_memcpy(&piece, reinterpret_cast<const char*>(&x) + i * sizeof piece, sizeof piece);
  return piece;
}

inline Vec to_floats(IntVec x) { return __builtin_convertvector(x, Vec); }

}  // namespace skerry::cpu::SKERRY_ISA
