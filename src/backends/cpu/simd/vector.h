#pragma once

// The headers of this folder are compiled once for each instruction set, by a file of ../isa
// that first defines, in the namespace SKERRY_ISA:
//
//   Vec                  a GCC vector of floats
//   registers            how many of those the CPU has
//   panel_vectors        the width of a matrix product's register tile
//   fma, sqrt
//   swap_lanes           lane i of the result is lane i ^ mask
//   at_least, at_most    which keep a NaN in their first argument
//   load_first, store_first    of 1 to `lanes` floats, or else the macro SKERRY_PARTIAL_BY_LANE
//
// and then what bytes.h lists.
//
// They call nothing inline from outside that namespace, not even from the standard library: the
// linker could hand such a function, with its wide instructions, to the rest of the program.

#include <utility>

#include "backends/cpu/simd/layer_kernels.h"

namespace skerry::cpu::SKERRY_ISA {

using IntVec = int __attribute__((vector_size(sizeof(Vec))));
using Bits = unsigned __attribute__((vector_size(sizeof(Vec))));

inline constexpr int lanes = sizeof(Vec) / sizeof(float);
inline constexpr float infinity = __builtin_inff();

/// The set that serves where no other does has fewer special cases, to keep the library small.
#ifdef SKERRY_FALLBACK
inline constexpr bool is_fallback = true;
#else
inline constexpr bool is_fallback = false;
#endif

inline Index min(Index a, Index b) { return a < b ? a : b; }
inline Index max(Index a, Index b) { return a > b ? a : b; }

inline Vec splat(float x) { return x - Vec{}; }

/// The address need not be aligned, since weights may lie at any byte of a file. Without the cast,
/// Clang would assume that it is.
inline Vec load(const float* p) {
  Vec v;
  __builtin_memcpy(&v, reinterpret_cast<const char*>(p), sizeof v);
  return v;
}

inline void store(float* p, Vec v) { __builtin_memcpy(p, &v, sizeof v); }

#ifdef SKERRY_PARTIAL_BY_LANE
inline Vec load_first(const float* p, Index count) {
  Vec v{};
  for (int i = 0; i < lanes; ++i) {
    float x = 0;
    if (i < count) __builtin_memcpy(&x, reinterpret_cast<const char*>(p + i), sizeof x);
    v[i] = x;
  }
  return v;
}

inline void store_first(float* p, Vec v, Index count) {
  for (int i = 0; i < lanes; ++i) {
    const float x = v[i];
    if (i < count) __builtin_memcpy(p + i, &x, sizeof x);
  }
}
#endif

// A loop's body takes one of these as a parameter, so that the same code serves the full vectors of
// a row and its last, partial one.

struct FullVector {
  static constexpr Index count = lanes;
  static Vec load(const float* p) { return SKERRY_ISA::load(p); }
  static void store(float* p, Vec v) { SKERRY_ISA::store(p, v); }
  static Vec padded(Vec v, float /*filler*/) { return v; }
};

struct PartialVector {
  Index count;
  Vec load(const float* p) const { return load_first(p, count); }
  void store(float* p, Vec v) const { store_first(p, v, count); }

  /// `v`, with `filler` in the lanes past the end.
  Vec padded(Vec v, float filler) const {
    IntVec lane;
    for (int i = 0; i < lanes; ++i) lane[i] = i;
    return lane < static_cast<int>(count) ? v : splat(filler);
  }
};

/// Decides between those two at run time, for bodies that are too large to be compiled twice.
struct AnyVector {
  Index count;
  Vec load(const float* p) const {
    return count >= lanes ? FullVector::load(p) : load_first(p, count);
  }
  void store(float* p, Vec v) const {
    count >= lanes ? FullVector::store(p, v) : store_first(p, v, count);
  }
};

/// Calls `body(offset, part)` for each vector of `count` floats.
template <class Body>
inline void for_vectors(Index count, const Body& body) {
  Index i = 0;
  for (; i + lanes <= count; i += lanes) body(i, FullVector{});
  if (i < count) body(i, PartialVector{count - i});
}

template <int N>
struct Constant {
  constexpr operator int() const { return N; }
};

/// Hides from the optimizer how `x` was computed. Otherwise GCC computes every address and test of
/// an unrolled loop in advance, spills them, and takes longer to reload them than to run the loop.
template <class T>
inline void hide_from_optimizer(T& x) {
  asm volatile("" : "+r"(x));
}

/// Precedes a loop of fixed length over an array that should stay in registers.
#define SKERRY_UNROLL _Pragma("GCC unroll 32")

/// Calls `body(i)` for each `i` below `N`, for bodies that need `i` as a template argument.
template <int N, class Body>
inline void for_constants(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (body(Constant<I>{}), ...);
  }(std::make_integer_sequence<int, N>{});
}

/// Lane `i` of the result is lane `pick(i)` of `a` followed by `b`.
template <auto pick>
inline Vec shuffle(Vec a, Vec b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(a, b, pick(I)...);
  }(std::make_integer_sequence<int, lanes>{});
}

/// Combines all lanes with `op`, and gives the result in every lane.
template <int Half = lanes / 2, class Op>
inline Vec across_lanes(Vec v, const Op& op) {
  v = op(v, shuffle<[](int i) { return i ^ Half; }>(v, v));
  if constexpr (Half > 1) v = across_lanes<Half / 2>(v, op);
  return v;
}

inline float sum_of_lanes(Vec v) {
  return across_lanes(v, [](Vec a, Vec b) { return a + b; })[0];
}

/// For `shuffle`: the first or the second `Half` of each block of `a`, and then that of `b`.
template <int Half, bool IsSecond>
constexpr int half_of_blocks(int lane) {
  return ((lane & Half) != 0 ? lanes + lane - Half : lane) + (IsSecond ? Half : 0);
}

/// Lane `i` of the result combines the lanes of `v[i]` with `op`. It overwrites `v`.
template <class Op>
[[gnu::always_inline]] inline Vec fold_lanes(Vec (&v)[lanes], const Op& op) {
  for_constants<__builtin_ctz(lanes)>(
      [&]<int Level>(Constant<Level>) __attribute__((always_inline)) {
        constexpr int half = lanes >> (Level + 1);
        SKERRY_UNROLL
        for (int i = 0; i < half; ++i) {
          v[i] = op(shuffle<half_of_blocks<half, false>>(v[i], v[i + half]),
                    shuffle<half_of_blocks<half, true>>(v[i], v[i + half]));
        }
      });
  return v[0];
}

[[gnu::always_inline]] inline Vec sums_of_lanes(Vec (&v)[lanes]) {
  return fold_lanes(v, [](Vec a, Vec b) { return a + b; });
}

// NOLINTBEGIN(misc-redundant-expression)
/// These two give NaN if either argument is NaN.
inline Vec maximum(Vec a, Vec b) { return b != b ? b : at_least(a, b); }
inline Vec minimum(Vec a, Vec b) { return b != b ? b : at_most(a, b); }
// NOLINTEND(misc-redundant-expression)

inline Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }
inline Vec abs(Vec x) { return Vec(Bits(x) & 0x7fffffffU); }
inline Vec with_sign(Vec x, Vec sign) { return Vec(Bits(abs(x)) | (Bits(sign) & 0x80000000U)); }

}  // namespace skerry::cpu::SKERRY_ISA
