#pragma once

// The headers of this folder are compiled once for each instruction set, by a file of kernels/isa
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

inline Index least(Index a, Index b) { return a < b ? a : b; }
inline Index most(Index a, Index b) { return a > b ? a : b; }

inline Vec splat(float x) { return x - Vec{}; }

/// Weights in a file may lie at any byte. Without the cast, Clang takes them to be aligned.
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

// Loops take one of these two, so that one body serves both whole vectors and a row's tail.

struct Whole {
  static constexpr Index count = lanes;
  static Vec load(const float* p) { return SKERRY_ISA::load(p); }
  static void store(float* p, Vec v) { SKERRY_ISA::store(p, v); }
  static Vec padded(Vec v, float /*filler*/) { return v; }
};

struct Tail {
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

/// Either of those, decided at run time: for bodies too large to be compiled twice.
struct Part {
  Index count;
  Vec load(const float* p) const { return count >= lanes ? Whole::load(p) : load_first(p, count); }
  void store(float* p, Vec v) const {
    count >= lanes ? Whole::store(p, v) : store_first(p, v, count);
  }
};

/// Calls `body(offset, part)` for each vector of `count` floats.
template <class Body>
inline void for_vectors(Index count, const Body& body) {
  Index i = 0;
  for (; i + lanes <= count; i += lanes) body(i, Whole{});
  if (i < count) body(i, Tail{count - i});
}

template <int N>
struct Constant {
  constexpr operator int() const { return N; }
};

/// Hides how `x` was computed. Else GCC works out every address and test of an unrolled loop
/// ahead of time, and spends longer fetching them from the stack than the loop takes.
template <class T>
inline void forget(T& x) {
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

/// `op` over all lanes, in every lane.
template <int Half = lanes / 2, class Op>
inline Vec across_lanes(Vec v, const Op& op) {
  v = op(v, shuffle<[](int i) { return i ^ Half; }>(v, v));
  if constexpr (Half > 1) v = across_lanes<Half / 2>(v, op);
  return v;
}

/// NaN if either is.
// NOLINTBEGIN(misc-redundant-expression)
inline Vec maximum(Vec a, Vec b) { return b != b ? b : at_least(a, b); }
inline Vec minimum(Vec a, Vec b) { return b != b ? b : at_most(a, b); }
// NOLINTEND(misc-redundant-expression)

inline Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }
inline Vec abs(Vec x) { return Vec(Bits(x) & 0x7fffffffU); }
inline Vec with_sign(Vec x, Vec sign) { return Vec(Bits(abs(x)) | (Bits(sign) & 0x80000000U)); }

}  // namespace skerry::cpu::SKERRY_ISA
