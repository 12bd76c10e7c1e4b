#pragma once

// Reductions along rows and down columns, and the layers that are built of them: softmax and
// normalization.
//
// One running sum would wait on its own latency, and its rounding error would grow with its length.
// So each loop keeps several sums, and long rows are summed pairwise. The order depends only on the
// sizes, which keeps results the same at any number of threads.

#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/transpose.h"

namespace skerry::cpu::SKERRY_ISA {

/// Combines `term(c, part)` with `op` for the columns from `begin` to `end`, and gives the result
/// in every lane.
template <class Op, class Term>
[[gnu::always_inline]] inline Vec fold_part(Index begin, Index end, float identity, Op op,
                                            Term term) {
  Vec even = splat(identity);
  Vec odd = even;
  for (; begin + 2 * lanes <= end; begin += 2 * lanes) {
    even = op(even, term(begin, FullVector{}));
    odd = op(odd, term(begin + lanes, FullVector{}));
  }
  for_vectors(end - begin, [&](Index c, auto part) {
    even = op(even, part.padded(term(begin + c, part), identity));
  });
  return across_lanes(op(even, odd), op);
}

inline constexpr Index longest_part = Index{256} * lanes;

template <class Op, class Term>
[[gnu::noinline]] Vec fold_halves(Index begin, Index end, float identity, Op op, Term term) {
  if (end - begin <= longest_part) return fold_part(begin, end, identity, op, term);
  const Index middle = begin + (end - begin) / 2 / lanes * lanes;
  return op(fold_halves(begin, middle, identity, op, term),
            fold_halves(middle, end, identity, op, term));
}

/// Long rows are halved, so that the rounding error of a sum grows with the logarithm of their
/// length. Short rows are inlined, so that the CPU can overlap one with the next.
template <class Op, class Term>
inline Vec fold_row(Index columns, float identity, Op op, Term term) {
  return columns <= longest_part ? fold_part(0, columns, identity, op, term)
                                 : fold_halves(0, columns, identity, op, term);
}

template <class Term>
inline Vec sum_row(Index columns, const Term& term) {
  return fold_row(columns, 0, [](Vec a, Vec b) { return a + b; }, term);
}

inline auto elements_of(const float* row) {
  return [row](Index c, auto part) { return part.load(row + c); };
}

/// Calls `fold(identity, combine)`.
template <class Fold>
inline void with_reduction(Reduction op, const Fold& fold) {
  switch (op) {
    case Reduction::sum: return fold(0, [](Vec a, Vec b) { return a + b; });
    case Reduction::maximum: return fold(-infinity, [](Vec a, Vec b) { return maximum(a, b); });
    default: return fold(infinity, [](Vec a, Vec b) { return minimum(a, b); });
  }
}

inline void reduce_rows(Reduction op, Rows in, float* out, Index rows, Index columns, float scale) {
  with_reduction(op, [&](float identity, auto combine) {
    for (Index r = 0; r < rows; ++r)
      out[r] =
          scale * fold_row(columns, identity, combine, elements_of(in.data + r * in.stride))[0];
  });
}

inline void reduce_columns(Reduction op, Rows in, float* out, Index rows, Index columns,
                           float scale) {
  with_reduction(op, [&](float identity, auto combine) {
    // The rows are taken in bands that stay in L1 until all columns have been read. Summing band by
    // band also keeps the rounding error small.
    constexpr Index band = 64;
    for (Index first = 0; first < rows; first += band) {
      const Index end = min(first + band, rows);
      for_vectors(columns, [&](Index c, auto part) {
        Vec even = splat(identity);
        Vec odd = even;
        for (Index r = first; r < end; r += 2) {
          even = combine(even, part.load(in.data + r * in.stride + c));
          if (r + 1 < end) odd = combine(odd, part.load(in.data + (r + 1) * in.stride + c));
        }
        const Vec total =
            combine(combine(even, odd), first == 0 ? splat(identity) : part.load(out + c));
        part.store(out + c, end == rows ? total * scale : total);
      });
    }
  });
}

[[gnu::flatten]] inline void column_moments(Rows in, float* means, float* squares, Index rows,
                                            Index columns) {
  for_vectors(columns, [&](Index c, auto part) {
    const auto sum = [&](const auto& term) {
      Vec sums[4] = {};
      const auto add = [&](int i, Index r) {
        sums[i] += term(part.load(in.data + r * in.stride + c));
      };
      Index r = 0;
      for (; r + 4 <= rows; r += 4) {
        SKERRY_UNROLL
        for (int i = 0; i < 4; ++i) add(i, r + i);
      }
      for (; r < rows; ++r) add(0, r);
      return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    };
    const Vec mean = sum([](Vec x) { return x; }) / static_cast<float>(rows);
    part.store(means + c, mean);
    part.store(squares + c, sum([mean](Vec x) { return (x - mean) * (x - mean); }));
  });
}

/// Calls `body` on bands of rows that stay in L1. Each pass over one row must wait for the result
/// of the pass before, but the passes over different rows can overlap.
template <class Body>
inline void for_bands(Rows in, OutputRows out, Index rows, Index columns, const Body& body) {
  const Index band = min(max(2048 / max(columns, 1), 1), lanes);
  for (Index r = 0; r < rows; r += band) {
    body(Rows{in.data + r * in.stride, in.stride},
         OutputRows{out.data + r * out.stride, out.stride}, min(band, rows - r));
  }
}

/// The softmax of up to `lanes` rows that are shorter than a vector. They are transposed, so that
/// each row has a lane of its own.
[[gnu::flatten, gnu::noinline]] inline void softmax_in_lanes(Rows in, OutputRows out, Index rows,
                                                             Index columns, float rate) {
  const PartialVector row = {columns};
  Vec v[lanes];
  SKERRY_UNROLL
  for (int r = 0; r < lanes; ++r) v[r] = r < rows ? row.load(in.data + r * in.stride) : Vec{};
  transpose_square(v);
  Vec top = v[0];
  Vec sum{};
  for (Index c = 1; c < columns; ++c) top = at_least(top, v[c]);
  for (Index c = 0; c < columns; ++c) {
    v[c] = exp2((v[c] - top) * rate);
    sum += v[c];
  }
  const Vec share = 1 / sum;
  for (Index c = 0; c < columns; ++c) v[c] *= share;
  transpose_square(v);
  SKERRY_UNROLL
  for (int r = 0; r < lanes; ++r)
    if (r < rows) row.store(out.data + r * out.stride, v[r]);
}

[[gnu::flatten]] inline void softmax(Rows in, OutputRows out, Index rows, Index columns,
                                     float scale) {
  if (columns == 0) return;
  const float rate = scale * log2e;
  // This maximum may miss a NaN, but the NaN still reaches the sum.
  const auto larger = [](Vec a, Vec b) { return at_least(a, b); };
  for_bands(in, out, rows, columns, [=](Rows from, OutputRows to, Index count) {
    if (columns < lanes) return softmax_in_lanes(from, to, count, columns, rate);
    float tops[lanes];
    float shares[lanes];
    for (Index r = 0; r < count; ++r)
      tops[r] = fold_row(columns, -infinity, larger, elements_of(from.data + r * from.stride))[0];
    for (Index r = 0; r < count; ++r) {
      const auto power = [x = from.data + r * from.stride, y = to.data + r * to.stride,
                          top = splat(tops[r]), rate](Index c, auto part) {
        const Vec e = exp2((part.load(x + c) - top) * rate);
        part.store(y + c, e);
        return e;
      };
      shares[r] = 1 / sum_row(columns, power)[0];
    }
    for (Index r = 0; r < count; ++r) {
      for_vectors(columns, [y = to.data + r * to.stride, share = shares[r]](Index c, auto part) {
        part.store(y + c, part.load(y + c) * share);
      });
    }
  });
}

[[gnu::flatten]] inline void normalize(Rows in, bool centers, const float* scale,
                                       const float* shift, float epsilon, OutputRows out,
                                       Index rows, Index columns) {
  const auto size = static_cast<float>(columns);
  for_bands(in, out, rows, columns, [=](Rows from, OutputRows to, Index count) {
    float means[lanes];
    float factors[lanes];
    for (Index r = 0; r < count; ++r)
      means[r] = centers ? sum_row(columns, elements_of(from.data + r * from.stride))[0] / size : 0;
    for (Index r = 0; r < count; ++r) {
      const auto square = [x = from.data + r * from.stride, mean = splat(means[r])](Index c,
                                                                                    auto part) {
        const Vec deviation = part.load(x + c) - mean;
        return deviation * deviation;
      };
      factors[r] = 1 / __builtin_sqrtf(sum_row(columns, square)[0] / size + epsilon);
    }
    for (Index r = 0; r < count; ++r) {
      const float* x = from.data + r * from.stride;
      float* y = to.data + r * to.stride;
      for_vectors(columns, [=, mean = means[r], factor = factors[r]](Index c, auto part) {
        const Vec z = (part.load(x + c) - mean) * factor;
        part.store(y + c, fma(z, scale != nullptr ? part.load(scale + c) : splat(1),
                              shift != nullptr ? part.load(shift + c) : Vec{}));
      });
    }
  });
}

}  // namespace skerry::cpu::SKERRY_ISA
