#pragma once

// What attention needs beside the GEMM.

#include "backends/cpu/simd/multiply.h"
#include "backends/cpu/simd/reduce.h"

namespace skerry::cpu::SKERRY_ISA {

/// Takes `lanes` rows of `b` at a time, so that one sum across lanes serves them all. That order
/// misleads the CPU's own prefetcher, so the rows ahead are prefetched here.
[[gnu::flatten]] inline void dot_rows(Rows a, Index rows, Rows b, Index columns, Index depth,
                                      OutputRows out, Lookahead ahead) {
  const Index steps = (columns + lanes - 1) / lanes * rows * ((depth + lanes - 1) / lanes) * lanes;
  const Index own_bytes = b.stride == depth ? columns * depth * Index{sizeof(float)} : 0;
  Prefetcher own({b.data + 1024, own_bytes}, steps / 2, b.data);
  Prefetcher other(ahead, steps / 2, b.data);
  for (Index first = 0; first < columns; first += lanes) {
    // Past the end, the last rows are read again; `out` has whole vectors.
    const float* block = b.data + first * b.stride;
    const Index last = min(columns - first, lanes) - 1;
    for (Index r = 0; r < rows; ++r) {
      Vec sums[lanes];
      SKERRY_UNROLL
      for (int i = 0; i < lanes; ++i) sums[i] = Vec{};
      for_vectors(depth, [&](Index k, auto part) {
        const Vec x = part.load(a.data + r * a.stride + k);
        const float* row = block + k;
        SKERRY_UNROLL
        for (int i = 0; i < lanes; ++i) {
          sums[i] = fma(x, part.load(row), sums[i]);
          row += i < last ? b.stride : 0;
          hide_from_optimizer(row);
          (i % 2 == 0 ? own : other).step();
        }
      });
      store(out.data + r * out.stride + first, sums_of_lanes(sums));
    }
  }
}

[[gnu::flatten]] inline void rotate(Rows in, Rows cos, Rows sin, Index second, OutputRows out,
                                    Index rows, Index half) {
  for (Index r = 0; r < rows; ++r) {
    for_vectors(half, [&](Index c, auto part) {
      const auto at = [&](Rows x, Index first) {
        return part.load(x.data + r * x.stride + first + c);
      };
      const Vec low = at(in, 0);
      const Vec high = at(in, half);
      float* y = out.data + r * out.stride + c;
      part.store(y, low * at(cos, 0) - high * at(sin, 0));
      part.store(y + half, high * at(cos, second) + low * at(sin, second));
    });
  }
}

[[gnu::flatten]] inline void exponentials(OutputRows x, float scale, Rows mask, Index rows,
                                          Index columns, float* factors) {
  // This maximum may miss a NaN, but the NaN still reaches the sum.
  const auto larger = [](Vec a, Vec b) { return at_least(a, b); };
  const float rate = mask.data != nullptr ? log2e : scale * log2e;
  const Index band = min(max(2048 / max(columns, 1), 1), lanes);
  for (Index first = 0; first < rows; first += band) {
    const Index count = min(band, rows - first);
    float tops[lanes];
    for (Index r = 0; r < count; ++r) {
      float* row = x.data + (first + r) * x.stride;
      const auto masked = [=, bias = mask.data + (first + r) * mask.stride](Index c, auto part) {
        const Vec v = load(row + c) * scale + (mask.step != 0 ? part.load(bias + c) : splat(*bias));
        store(row + c, v);
        return v;
      };
      const auto plain = [row](Index c, auto) { return load(row + c); };
      tops[r] = (mask.data != nullptr ? fold_part(0, columns, -infinity, larger, masked)
                                      : fold_part(0, columns, -infinity, larger, plain))[0];
    }
    for (Index r = 0; r < count; ++r) {
      const auto power = [=, row = x.data + (first + r) * x.stride, top = tops[r]](Index c, auto) {
        const Vec e = exp2((load(row + c) - top) * rate);
        store(row + c, e);
        return e;
      };
      factors[first + r] = columns > 0 ? 1 / sum_row(columns, power)[0] : 1;
    }
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
