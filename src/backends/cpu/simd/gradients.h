#pragma once

// The inner loops of the backward passes of convolutions and max pools.

#include "backends/cpu/simd/gradient_kernels.h"
#include "backends/cpu/simd/windows.h"

namespace skerry::cpu::SKERRY_ISA {

[[gnu::flatten]] inline void dot_columns(Rows a, Rows b, float* out, Index rows, Index columns) {
  // A band of rows stays in L1 until all columns have been read, and its own sums keep the rounding
  // error small.
  constexpr Index band = 32;
  for (Index first = 0; first < rows; first += band) {
    const auto add_up = [=]<int N>(Constant<N>, Index c, auto part) {
      Vec sums[N] = {};
      for (Index r = first; r < min(first + band, rows); ++r) {
        SKERRY_UNROLL
        for (int v = 0; v < N; ++v) {
          sums[v] = fma(part.load(a.data + r * a.stride + c + v * lanes),
                        part.load(b.data + r * b.stride + c + v * lanes), sums[v]);
        }
      }
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v)
        part.store(out + c + v * lanes, part.load(out + c + v * lanes) + sums[v]);
    };
    Index done = 0;
    for (; done + 4 * lanes <= columns; done += 4 * lanes)
      add_up(Constant<4>{}, done, FullVector{});
    for_vectors(columns - done, [&](Index c, auto part) { add_up(Constant<1>{}, done + c, part); });
  }
}

[[gnu::flatten]] inline void gather_rows(const float* const* rows, Index shift, OutputRows out,
                                         Index count, Index columns) {
  for (Index r = 0; r < count; ++r, out.data += out.stride) {
    for_vectors(columns, [=](Index c, auto part) {
      part.store(out.data + c, part.load(rows[r] + shift + c));
    });
  }
}

[[gnu::flatten]] inline void find_maxima(const WindowLine& given, Index top, Index below) {
  const WindowLine line = given;
  for_windows<2, 3>(line, [&](Index i, Index first, auto lines, auto taps) {
    for_vectors(line.channels, [&](Index c, auto part) {
      Vec best = splat(-infinity);
      IntVec where{};
      for_taps(lines, taps, [&](Index y, Index t) {
        const Index x = t * line.across.dilation;
        const Vec value =
            part.load(line.in + y * line.line_stride + (first + x) * line.pixel_stride + c);
        where = value > best ? IntVec{} + static_cast<int>(y * below + x) : where;
        best = value > best ? value : best;
      });
      part.store(line.out.data + i * line.out.stride + c,
                 Vec(where + static_cast<int>(top + first)));
    });
  });
}

/// For `Width` vectors of the window, from `first` on.
template <int Width>
[[gnu::noinline]] void multiply_sparse_part(const SparseProduct& p, Index first) {
  const float* in[Width];
  SKERRY_UNROLL
  for (int v = 0; v < Width; ++v) in[v] = p.in + p.in_vectors[first + v];
  const SparseProduct::Term* term = p.terms;
  for (const auto* list = p.lists; list != p.lists + p.list_count; ++list) {
    Vec sums[Width] = {};
    for (const auto* end = p.terms + list->end; term != end; ++term) {
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v)
        sums[v] = fma(splat(term->factor), load(in[v] + term->offset), sums[v]);
    }
    SKERRY_UNROLL
    for (int v = 0; v < Width; ++v) {
      float* out = p.out + list->offset + p.out_vectors[first + v];
      store(out, load(out) + sums[v]);
    }
  }
}

inline void multiply_sparse(const SparseProduct& p) {
  constexpr int widest = 8;  // Each vector takes a general register
  const Index parts = (p.vectors + widest - 1) / widest;
  for (Index i = 0; i < parts; ++i) {
    const Index first = p.vectors * i / parts;
    for_constants<widest>([&]<int I>(Constant<I>) {
      if (p.vectors * (i + 1) / parts - first == I + 1) multiply_sparse_part<I + 1>(p, first);
    });
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
