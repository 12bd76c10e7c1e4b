#pragma once

// The multiply-adds that AVX2 and AVX-512 share.

#include "backends/cpu/simd/integer/bytes.h"

namespace skerry::cpu::SKERRY_ISA {

// These keep the compiler from reordering a paired step, which has no register to spare.
#define SKERRY_HAS_PAIRS
inline Vec in_register(Vec x) {
  asm volatile("" : "+v"(x));
  return x;
}
inline Vec ordered_add(Vec a, Vec b) {
  Vec sum;
  asm volatile("vaddps %1, %2, %0" : "=v"(sum) : "v"(a), "v"(b));
  return sum;
}
inline Vec ordered_fma(Vec a, Vec b, Vec sum) {
  asm volatile("vfmadd231ps %1, %2, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

// In assembly, since GCC 12 spills sums that pass through the intrinsics' types.
inline Vec pair_dot(Vec x, Vec w, Vec sum) {
  Vec products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(x), "v"(w));
  return sum;
}

// Two products add up in 16 bits, with saturation.
constexpr int most_pair = 128;
constexpr bool signed_quads = false;
constexpr bool has_fast_pairs = true;
inline Vec quad_dot(Vec x, Vec w, Vec sum) {
  Vec products;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum), "=&v"(products)
      : "v"(x), "v"(w), "v"(Shorts{} + 1));
  return sum;
}

}  // namespace skerry::cpu::SKERRY_ISA
