#pragma once

// Transposition and interleaving of four-byte elements, by shuffles of squares of vectors, so that
// every load and store is contiguous.

#include "backends/cpu/simd/vector.h"

namespace skerry::cpu::SKERRY_ISA {

/// Transposes a square of vectors, by swapping ever smaller blocks across the diagonal.
template <int Block = lanes / 2>
inline void transpose_square(Vec (&v)[lanes]) {
  SKERRY_UNROLL
  for (int i = 0; i < lanes; ++i) {
    if ((i & Block) != 0) continue;
    const Vec a = v[i];
    const Vec b = v[i | Block];
    v[i] = shuffle<half_of_blocks<Block, false>>(a, b);
    v[i | Block] = shuffle<half_of_blocks<Block, true>>(a, b);
  }
  if constexpr (Block > 1) transpose_square<Block / 2>(v);
}

template <int N, int First, int Source>
constexpr int take_from(int j) {
  return (First + j) % N == Source ? lanes + (First + j) / N : j;
}

/// Lanes `First` to `First + lanes` of the interleaving of `N` vectors.
template <int N, int First>
inline Vec interleaved(const Vec (&v)[N]) {
  Vec result = v[0];
  for_constants<N>([&]<int Source>(Constant<Source>) {
    result = shuffle<take_from<N, First, Source>>(result, v[Source]);
  });
  return result;
}

/// Transposes `N` long rows to a dense output, as far as whole vectors go, and gives how many
/// columns that was. For the three colours of an image, a square of vectors would be mostly empty.
template <int N>
inline Index interleave(Rows in, float* out, Index columns) {
  Index c = 0;
  for (; c + lanes <= columns; c += lanes) {
    Vec v[N];
    SKERRY_UNROLL
    for (int r = 0; r < N; ++r) v[r] = load(in.data + r * in.stride + c);
    for_constants<N>(
        [&]<int I>(Constant<I>) { store(out + c * N + I * lanes, interleaved<N, I * lanes>(v)); });
  }
  return c;
}

[[gnu::flatten]] inline void interleave_pairs(Rows a, Rows b, OutputRows out, Index rows,
                                              Index columns) {
  for (Index r = 0; r < rows; ++r) {
    for_vectors(columns, [=](Index c, auto part) {
      const Vec v[2] = {part.load(a.data + r * a.stride + c), part.load(b.data + r * b.stride + c)};
      float* y = out.data + r * out.stride + 2 * c;
      AnyVector{2 * part.count}.store(y, interleaved<2, 0>(v));
      if (2 * part.count > lanes)
        AnyVector{2 * part.count - lanes}.store(y + lanes, interleaved<2, lanes>(v));
    });
  }
}

constexpr int even_lane(int lane) { return 2 * lane; }

inline void every_other(Rows in, OutputRows out, Index rows, Index columns) {
  for (Index r = 0; r < rows; ++r) {
    for_vectors(
        columns, [x = in.data + r * in.stride, y = out.data + r * out.stride](Index c, auto part) {
          // The element after the last may not exist.
          const Index span = 2 * part.count - 1;
          const Vec high = span > lanes ? load_first(x + 2 * c + lanes, span - lanes) : Vec{};
          part.store(y + c, shuffle<even_lane>(AnyVector{span}.load(x + 2 * c), high));
        });
  }
}

[[gnu::flatten]] inline void transpose(Rows in, OutputRows out, Index rows, Index columns) {
  Index done = 0;
  if (out.stride == rows && rows == 2) done = interleave<2>(in, out.data, columns);
  if (out.stride == rows && rows == 3) done = interleave<3>(in, out.data, columns);

  constexpr Index band = 64;  // Rows whose cache lines stay in L1 until they are used up
  for (Index first = 0; first < rows; first += band) {
    for_vectors(columns - done, [&](Index offset, auto across) {
      for_vectors(min(band, rows - first), [&](Index r, auto down) {
        const float* x = in.data + (first + r) * in.stride + done + offset;
        float* y = out.data + (done + offset) * out.stride + first + r;
        Vec v[lanes];
        SKERRY_UNROLL
        for (int i = 0; i < lanes; ++i)
          v[i] = i < down.count ? across.load(x + i * in.stride) : Vec{};
        transpose_square(v);
        SKERRY_UNROLL
        for (int i = 0; i < lanes; ++i)
          if (i < across.count) down.store(y + i * out.stride, v[i]);
      });
    });
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
