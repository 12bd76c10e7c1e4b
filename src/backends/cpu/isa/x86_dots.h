#pragma once

// The integer multiply-adds that AVX2 and AVX-512 share.

#include "backends/cpu/simd/bytes.h"

namespace skerry::cpu::SKERRY_ISA {

// In assembly, since GCC 12 spills sums that pass through the intrinsics' types.
inline Vec pair_dot(Vec x, Vec w, Vec sum) {
  Vec products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(x), "v"(w));
  return sum;
}

// Two products add up in 16 bits, with saturation.
constexpr int most_pair = 128;
constexpr bool signed_quads = false;
inline Vec quad_dot(Vec x, Vec w, Vec sum) {
  Vec products;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum), "=&v"(products)
      : "v"(x), "v"(w), "v"(Shorts{} + 1));
  return sum;
}

}  // namespace skerry::cpu::SKERRY_ISA
