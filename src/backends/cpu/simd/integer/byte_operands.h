#pragma once

// Prepares bytes for a product when both of its operands are computed;
// quantized/batched_byte_gemm.h has the method.

#include "backends/cpu/simd/integer/integers.h"

namespace skerry::cpu::SKERRY_ISA {

template <int PerWord>
void interleave_words(ByteRows in, int zero, float* panel, Index depth, Index columns) {
  constexpr int bits = 32 / PerWord;
  for (Index k = 0; k < depth; k += PerWord, in.data += PerWord * in.stride) {
    for (Index c = 0; c < columns; c += lanes, panel += lanes) {
      Bits word{};
      SKERRY_UNROLL
      for (int i = 0; i < PerWord; ++i) {
        if (k + i >= depth) break;
        const IntVec x =
            to_ints(load_bytes<QuarterBytes>(in.data + i * in.stride + c, columns - c));
        word |= (Bits(x - zero) & ((1U << bits) - 1)) << (i * bits);
      }
      store(panel, Vec(word));
    }
  }
}

inline void interleave_bytes(ByteRows in, int zero, bool quads, float* panel, Index depth,
                             Index columns) {
  (quads ? interleave_words<4> : interleave_words<2>)(in, zero, panel, depth, columns);
}

inline void spread_sums(ByteRows in, int factor, int offset, OutputRows out, Index rows,
                        Index depth, Index width) {
  for (Index r = 0; r < rows; ++r) {
    Vec sums{};
    for (Index k = 0; k < depth; k += sizeof(Bytes)) {
      sums = quad_dot(Vec(load_bytes<Bytes>(in.data + r * in.stride + k, depth - k)),
                      Vec(Bytes{} + 1), sums);
    }
    const auto total =
        Bits(across_lanes(sums, [](Vec a, Vec b) { return Vec(Bits(a) + Bits(b)); }));
    const Bits term = total * static_cast<unsigned>(factor) + static_cast<unsigned>(offset);
    for (Index c = 0; c < width; c += lanes) store(out.data + r * out.stride + c, Vec(term));
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
