#pragma once

// Products with weights of 4 or 8 bits, which are unpacked in registers.
//
// A lane's word holds neighbouring codes of one column, so a shift and a mask give the next row of
// weights, with no shuffle. Or-ed into the bits of 2²³, a code is that float plus the code, and
// taking off the zero point in the same form is exact.
//
// Scaling each weight, and not each block's sum, costs one more instruction. In return the sum is
// the GEMM's bit for bit, so a row's result does not depend on how many rows there are.

#include "backends/cpu/simd/vector.h"

namespace skerry::cpu::SKERRY_ISA {

/// Calls `use(k, v, weights)` for vector `v` of each row `k` from `begin`, which starts a word, to
/// before `end`.
template <int Width, class Use>
[[gnu::always_inline]] inline void for_weights(const CodePanel& panel, Index begin, Index end,
                                               const Use& use) {
  constexpr int vectors = CodePanel::vectors;
  constexpr int per_word = 32 / Width;
  const int header = (vectors + (panel.has_zeros ? 1 : 0)) * lanes;
  constexpr int bytes_ahead = 2048;
  const auto offset_by = [](Bits codes, unsigned mask) {
    return Vec((codes & mask) | 0x4b000000U);
  };

  const Index block_floats = header + panel.block / per_word * vectors * lanes;
  const float* block = panel.data + begin / panel.block * block_floats;
  for (Index k = begin, skipped = begin % panel.block; k < end; skipped = 0) {
    Vec scales[vectors];
    Vec zeros[vectors];
    SKERRY_UNROLL
    for (int v = 0; v < vectors; ++v) {
      scales[v] = load(block + v * lanes);
      zeros[v] = offset_by(panel.has_zeros ? Bits(load(block + vectors * lanes)) >> (8 * v)
                                           : Bits{} + (1U << (Width - 1)),
                           255);
    }
    const float* next = block + header + skipped / per_word * vectors * lanes;
    for (const Index stop = min(end, k - skipped + panel.block); k < stop;) {
      Bits words[vectors];
      SKERRY_UNROLL
      for (int v = 0; v < vectors; ++v, next += lanes) {
        words[v] = Bits(load(next));
        if (v * sizeof(Vec) % 64 == 0)
          __builtin_prefetch(reinterpret_cast<const char*>(next) + bytes_ahead);
      }
      for (const Index last = min(stop, k + per_word); k < last; ++k) {
        SKERRY_UNROLL
        for (int v = 0; v < vectors; ++v) {
          use(k, v, (offset_by(words[v], (1 << Width) - 1) - zeros[v]) * scales[v]);
          words[v] >>= Width;
        }
      }
    }
    block += block_floats;
  }
}

/// The sums share the registers with the words, the scales and the zero points.
constexpr int code_rows = registers > 16 ? 4 : 2;

template <int Width, int Height>
[[gnu::noinline]] void multiply_code_tile(const CodePanel& panel, Rows x, Index count, Index depth,
                                          float* sums) {
  constexpr int vectors = CodePanel::vectors;
  const float* rows[Height];
  Vec tile[Height * vectors];
  SKERRY_UNROLL
  for (int r = 0; r < Height; ++r) rows[r] = x.data + min(r, count - 1) * x.stride;
  SKERRY_UNROLL
  for (int i = 0; i < Height * vectors; ++i) tile[i] = load(sums + i % vectors * lanes);
  for_weights<Width>(panel, 0, depth, [&](Index k, int v, Vec weights) {
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r)
      tile[r * vectors + v] = fma(splat(rows[r][k]), weights, tile[r * vectors + v]);
  });
  SKERRY_UNROLL
  for (int i = 0; i < Height * vectors; ++i) store(sums + i * lanes, tile[i]);
}

template <int Width>
void multiply_codes_of(const CodePanel& panel, Rows x, Index rows, Index depth, float* sums) {
  const auto tile = rows == 1   ? multiply_code_tile<Width, 1>
                    : rows == 2 ? multiply_code_tile<Width, 2>
                                : multiply_code_tile<Width, code_rows>;
  tile(panel, x, rows, depth, sums);
}

inline void multiply_codes(const CodePanel& panel, Rows x, Index rows, Index depth, float* sums) {
  (panel.bits == 4 ? multiply_codes_of<4> : multiply_codes_of<8>)(panel, x, rows, depth, sums);
}

template <int Width>
void unpack_codes_of(const CodePanel& panel, Index begin, Index end, const OutputRows* out) {
  OutputRows to[CodePanel::vectors];
  SKERRY_UNROLL
  for (int v = 0; v < CodePanel::vectors; ++v) to[v] = out[v];
  for_weights<Width>(panel, begin, end, [&](Index, int v, Vec weights) {
    store(to[v].data, weights);
    to[v].data += to[v].stride;
  });
}

inline void unpack_codes(const CodePanel& panel, Index begin, Index end, const OutputRows* out) {
  (panel.bits == 4 ? unpack_codes_of<4> : unpack_codes_of<8>)(panel, begin, end, out);
}

}  // namespace skerry::cpu::SKERRY_ISA
