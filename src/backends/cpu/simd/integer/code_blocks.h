#pragma once

// Products of weights of 4 bits with inputs that are rounded to 8 bits, one block at a time.
//
// A mask gives the even codes of a word as four bytes, and a shift the odd ones. The inputs are
// stored in that order, so each takes one product of bytes. A block's sums are exact, and become
// floats when they are scaled.

#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/integer/bytes.h"

namespace skerry::cpu::SKERRY_ISA {

/// Puts each eight bytes in the order 0, 2, 4, 6, 1, 3, 5, 7.
inline Bytes evens_first(Bytes x) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(x, x, (I / 8 * 8 + I % 4 * 2 + I / 4 % 2)...);
  }(std::make_integer_sequence<int, sizeof x>{});
}

/// Rounds `lanes` blocks at a time, so that they share the steps across lanes. `rounded` has room
/// for them and four more vectors.
[[gnu::flatten]] inline void round_blocks(const float* x, Index depth, Index block, int zero,
                                          float* rounded, Byte* bytes, BlockScale* scales) {
  Vec parts[lanes] = {};
  for (Index first = 0; first < depth; first += lanes * block, scales += lanes) {
    const Index count = min((depth - first + block - 1) / block, lanes);
    const auto length = [=](Index b) { return min(block, depth - first - b * block); };
    for (Index b = 0; b < count; ++b) {
      // As integers, sizes compare as they do as floats, and NaN is the largest.
      IntVec most{};
      for_vectors(length(b), [&](Index k, auto part) {
        const auto size = IntVec(abs(part.load(x + first + b * block + k)));
        most = size > most ? size : most;
      });
      parts[b] = Vec(most);
    }
    const Vec most = fold_lanes(parts, [](Vec a, Vec b) { return IntVec(a) > IntVec(b) ? a : b; });
    const Vec factors = most > 0x1p-100F ? 127 / most : Vec{};
    for (Index b = 0; b < count; ++b) {
      Vec sum{};
      for (Index k = 0; k < block; k += lanes) {
        const Vec v =
            k < length(b) ? AnyVector{length(b) - k}.load(x + first + b * block + k) : Vec{};
        const Vec whole = v * factors[b] + rounding_bias - rounding_bias;
        store(rounded + b * block + k, whole);
        sum += whole;
      }
      parts[b] = sum;
    }
    const Vec steps = most / 127;
    const IntVec sums = __builtin_convertvector(sums_of_lanes(parts), IntVec) * -zero;
    for (Index b = 0; b < count; ++b) scales[b] = {steps[b], sums[b]};
    for (Index k = 0; k < count * block; k += 4 * lanes) {
      const float* v = rounded + k;
      const Bytes shifted = to_bytes(load(v), load(v + lanes), load(v + 2 * lanes),
                                     load(v + 3 * lanes), Shorts{} + 128);
      store_bytes(bytes + first + k, evens_first(shifted ^ 128));
    }
  }
}

/// Adds the products of `Height` rows with `Width` vectors of a panel, from vector `first` on.
template <auto dot, int Height, int Width>
[[gnu::noinline]] void multiply_block_tile(const CodePanel& panel, BlockRows x, int first,
                                           const float* start, float* sums) {
  constexpr int vectors = CodePanel::vectors;
  constexpr int bytes_ahead = 3072;
  Vec totals[Height][Width];
  SKERRY_UNROLL
  for (int i = 0; i < Height * Width; ++i)
    totals[i / Width][i % Width] = load(start + (first + i % Width) * lanes);

  const float* next = panel.data + first * lanes;
  for (Index b = 0; b < x.blocks; ++b) {
    const float* scales = next;
    const BlockScale* row_scales = x.scales + b;
    next += vectors * lanes;
    Vec dots[Height][Width];
    if (panel.has_zeros) {
      const auto zeros = Bits(load(next - first * lanes)) >> (8 * first);
      next += lanes;
      SKERRY_UNROLL
      for (int i = 0; i < Height * Width; ++i) {
        dots[i / Width][i % Width] =
            Vec(IntVec(zeros >> (8 * (i % Width)) & 255) * row_scales[i / Width * x.blocks].offset);
      }
    } else {
      SKERRY_UNROLL
      for (int i = 0; i < Height * Width; ++i)
        dots[i / Width][i % Width] = Vec(IntVec{} + row_scales[i / Width * x.blocks].offset);
    }
    for (const Byte* const end = x.bytes + panel.block; x.bytes != end; x.bytes += 8) {
      SKERRY_UNROLL
      for (int odd = 0; odd < 2; ++odd) {
        Vec codes[Width];
        SKERRY_UNROLL
        for (int v = 0; v < Width; ++v) {
          codes[v] = Vec(Bits(load(next + v * lanes)) >> (4 * odd) & 0x0f0f0f0f);
          if (odd == 0 && v * sizeof(Vec) % 64 == 0)
            __builtin_prefetch(reinterpret_cast<const char*>(next + v * lanes) + bytes_ahead);
        }
        SKERRY_UNROLL
        for (int r = 0; r < Height; ++r) {
          float word;
          __builtin_memcpy(&word, x.bytes + r * x.stride + 4 * odd, sizeof word);
          const Vec input = splat(word);
          SKERRY_UNROLL
          for (int v = 0; v < Width; ++v) dots[r][v] = dot(codes[v], input, dots[r][v]);
        }
        // The words are loaded again, since a tall tile has no registers to keep them.
        if (Height > 2) hide_from_optimizer(next);
      }
      next += vectors * lanes;
    }
    SKERRY_UNROLL
    for (int i = 0; i < Height * Width; ++i) {
      const int r = i / Width;
      const int v = i % Width;
      totals[r][v] = fma(to_floats(IntVec(dots[r][v])) * load(scales + v * lanes),
                         splat(row_scales[r * x.blocks].scale), totals[r][v]);
    }
  }
  SKERRY_UNROLL
  for (int i = 0; i < Height * Width; ++i)
    store(sums + (i / Width * vectors + first + i % Width) * lanes, totals[i / Width][i % Width]);
}

template <auto dot>
void multiply_blocks(const CodePanel& panel, BlockRows x, Index rows, const float* start,
                     float* sums) {
  constexpr int vectors = CodePanel::vectors;
  // A tile holds its sums twice, as integers and as floats.
  constexpr int tallest = registers > 16 ? 6 : 3;
  while (rows > 0) {
    const int height = rows >= tallest ? tallest : rows >= 2 ? 2 : 1;
    if (height == 1) multiply_block_tile<dot, 1, vectors>(panel, x, 0, start, sums);
    for (int first = 0; height > 1 && first < vectors; first += 2) {
      (height == 2 ? multiply_block_tile<dot, 2, 2>
                   : multiply_block_tile<dot, tallest, 2>)(panel, x, first, start, sums);
    }
    rows -= height;
    x.bytes += height * x.stride;
    x.scales += height * x.blocks;
    sums += height * vectors * lanes;
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
