#pragma once

// The kernels of a paired product. gemm/paired_sum.h has the method.

#include "backends/cpu/simd/multiply.h"
#include "backends/cpu/simd/pair_kernels.h"

namespace skerry::cpu::SKERRY_ISA {

/// Takes a tile's sums three steps at a time. It starts them from the corrections, and undoes the
/// scaling at the end.
template <int Width>
class PairedTileEpilogue : public FloatTileEpilogue<Width> {
 public:
  /// The units are busiest if each paired step is beside a plain one, which takes more registers.
  static constexpr bool interleaves = registers > 16;
  static constexpr int most_rows = tile_rows(Width, interleaves ? 2 * Width + 4 : Width + 3);
  static constexpr bool pairs_steps = true;

  using FloatTileEpilogue<Width>::FloatTileEpilogue;

  template <int Height>
  [[gnu::always_inline]] static void triple_step(Tile<Height, Width>& tile,
                                                 const float* const (&rows)[Height], Index k,
                                                 const auto* weights) {
    Vec w[3 * Width];
    SKERRY_UNROLL
    for (int v = 0; v < (interleaves ? 3 : 2) * Width; ++v)
      w[v] = in_register(load(weights + v * lanes));
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r) {
      const Vec first = in_register(splat(rows[r][k]));
      const Vec second = in_register(splat(rows[r][k + 1]));
      const Vec third = interleaves ? in_register(splat(rows[r][k + 2])) : Vec{};
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v) {
        Vec& sum = tile.sums[r][v];
        const Vec left = ordered_add(first, w[Width + v]);
        if constexpr (interleaves) sum = ordered_fma(third, w[2 * Width + v], sum);
        sum = ordered_fma(left, ordered_add(second, w[v]), sum);
      }
    }
    if constexpr (!interleaves)
      tile.template step<ordered_fma>(rows, k + 2, weights + 2 * Width * lanes);
  }

  template <class Tile>
  [[gnu::always_inline]] static void begin(Tile& tile, const Product& p, Index first) {
    if (p.partial.data == nullptr && p.balance.rows->is_paired) {
      tile.each(
          [rows = p.balance.rows + first, columns = p.balance.corrections](
              Vec, int r, int c, AnyVector) { return load(columns + c) + rows[r].correction; });
    }
    FloatTileEpilogue<Width>::prefetch_residual(tile, p, first);
  }

  template <class Tile>
  [[gnu::always_inline]] static void end(Tile& tile, const Product& p, Index first) {
    if (p.balance.scales != nullptr) {
      Vec scales[Width];
      Vec biases[Width];
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v) {
        scales[v] = load(p.balance.scales + v * lanes);
        biases[v] = p.epilogue.bias ? tile.part(v).load(p.epilogue.bias + v * lanes) : Vec{};
      }
      tile.each([&, rows = p.balance.rows + first](Vec sum, int r, int c, AnyVector) {
        return fma(sum * rows[r].scale, scales[c / lanes], biases[c / lanes]);
      });
    }
    FloatTileEpilogue<Width>::end(tile, p, first);
  }
};

/// A power of two that is within a factor of 1.5 of one over the root of `square`.
inline Vec balancing_power(Vec square) {
  return Vec((0x5f7fffffU - (Bits(square) >> 1)) & 0x7f800000U);
}

/// Exactly one over a power of two.
inline Vec inverse_power(Vec power) { return Vec(0x7f000000U - Bits(power)); }

/// Copies the runs of a row to `y`, times `factors`, with zeros after them. Gives sums of squares.
inline Vec gather_row(const Product& p, const float* row, const float* factors, float* y) {
  Vec even{};
  Vec odd{};
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    for_vectors(run->length, [&, x = row + run->offset](Index k, auto part) {
      const Vec v = part.load(x + k) * load(factors + k);
      store(y + k, v);
      const Vec sum = fma(v, v, odd);
      odd = even;
      even = sum;
    });
    y += run->length;
    factors += run->length;
  }
  SKERRY_UNROLL
  for (int i = 0; i < 4; ++i) store(y + i * lanes, Vec{});
  return even + odd;
}

/// For `shuffle` on vector `I` of three: keeps the first element of each triple, which pairs with
/// the second.
template <int I>
constexpr int firsts_of_triples(int lane) {
  return (I * lanes + lane) % 3 == 0 ? lane : lanes + lane;
}

/// Multiplies a row by `power`. Gives the parts of its correction from before that, and counts the
/// present elements in a third of it.
inline Vec scale_row(float* y, Index depth, Vec power, Vec& present) {
  Vec sums[3] = {};
  Vec count{};
  for (const float* end = y + depth; y < end; y += 3 * lanes) {
    for_constants<3>([&]<int I>(Constant<I>) {
      const Vec v = load(y + I * lanes);
      const Vec firsts = shuffle<firsts_of_triples<I>>(v, Vec{});
      sums[I] = fma(firsts, load(y + I * lanes + 1), sums[I]);
      store(y + I * lanes, v * power);
      if (I == 0) count = abs(v * power) > least_present_input ? count + 1 : count;
    });
  }
  present = count;
  return sums[0] + sums[1] + sums[2];
}

/// Whether many elements of a balanced row are present, or it is sparse and nearly all of its own.
/// A row with one element selects weights, which plain steps do exactly.
[[gnu::noinline]] inline bool is_spread(const float* y, Index depth) {
  Vec present{};
  Vec nonzero{};
  for (Index k = 0; k < depth; k += lanes) {
    const Vec v = load(y + k);
    present = abs(v) > least_present_input ? present + 1 : present;
    nonzero = v != 0 ? nonzero + 1 : nonzero;
  }
  const float count = sum_of_lanes(present);
  return 16 * count > static_cast<float>(depth) ||
         (count > 1 && 8 * count > 7 * sum_of_lanes(nonzero));
}

[[gnu::flatten]] inline bool balance_rows(const Product& p, const float* factors, OutputRows out,
                                          Index depth, RowBalance* balances) {
  // A band of rows stays in L1 between the two passes, and shares the sums across lanes.
  const Index band = min(max(4096 / depth, 2), lanes);
  const auto size = static_cast<float>(depth);
  Vec sums[lanes] = {};  // What an earlier band leaves here reaches only lanes that are not used
  Vec present[lanes] = {};
  bool are_all_paired = true;
  for (Index first = 0; first < p.row_count; first += band) {
    const Index count = min(band, p.row_count - first);
    const auto row = [=](Index r) { return out.data + (first + r) * out.stride; };
    for (Index r = 0; r < count; ++r)
      sums[r] = gather_row(p, p.rows[first + r] + p.shift, factors, row(r));
    const Vec mean_squares = sums_of_lanes(sums) / size;
    const IntVec is_in_range = (mean_squares > 0x1p-80F) & (mean_squares < 0x1p80F);
    const Vec powers = is_in_range ? balancing_power(mean_squares) : splat(1);
    for (Index r = 0; r < count; ++r)
      sums[r] = scale_row(row(r), depth, splat(powers[r]), present[r]);
    const Vec corrections = sums_of_lanes(sums) * powers * -powers;
    const IntVec is_sure = sums_of_lanes(present) * 16 > size;
    const Vec scales = inverse_power(powers);
    for (Index r = 0; r < count; ++r) {
      const bool is_paired = is_in_range[r] != 0 && (is_sure[r] != 0 || is_spread(row(r), depth));
      balances[first + r] = {corrections[r], scales[r], is_paired};
      are_all_paired &= is_paired;
    }
  }
  return are_all_paired;
}

inline void column_sizes(const float* panel, Index depth, Index columns, const float* by_row,
                         float* out) {
  for (Index c = 0; c < columns; c += lanes) {
    Vec sum{};
    for (Index k = 0; k < depth; ++k) sum += abs(load(panel + k * columns + c) * by_row[k]);
    store(out + c, sum);
  }
}

inline void row_sizes(const float* panel, Index depth, Index columns, const float* by_column,
                      float* out) {
  for (Index k = 0; k < depth; ++k) {
    Vec sum{};
    for (Index c = 0; c < columns; c += lanes)
      sum += abs(load(panel + k * columns + c) * load(by_column + c));
    out[k] += sum_of_lanes(sum);
  }
}

inline void balance_panel(float* panel, Index depth, Index columns, const float* by_row,
                          const float* by_column, float* corrections, float* present) {
  for (Index c = 0; c < columns; c += lanes) {
    Vec correction{};
    Vec count{};
    for (Index k = 0; k < depth; k += 3) {
      Vec triple[3];
      SKERRY_UNROLL
      for (int i = 0; i < 3; ++i) {
        float* at = panel + (k + i) * columns + c;
        triple[i] = load(at) * by_row[k + i] * load(by_column + c);
        store(at, triple[i]);
        count += abs(triple[i]) > least_present_weight ? splat(1) : Vec{};
      }
      correction = fma(triple[0], triple[1], correction);
    }
    store(corrections + c, -correction);
    store(present + c, count);
  }
}

/// Takes each stretch of paired rows, and each of plain ones, as a product of its own.
inline void multiply_balanced(const Product& p) {
  const RowBalance* rows = p.balance.rows;
  for (Index first = 0, end = 0; first < p.row_count; first = end) {
    if (p.balance.are_all_paired) end = p.row_count;
    while (end < p.row_count && rows[end].is_paired == rows[first].is_paired) ++end;
    Product part = p;
    part.rows += first;
    part.row_count = end - first;
    part.out = from_row(p.out, first);
    part.balance.rows += first;
    if (p.partial.data != nullptr) part.partial = from_row(p.partial, first);
    if (p.epilogue.residual.data != nullptr)
      part.epilogue.residual = from_row(p.epilogue.residual, first);
    for (Lookahead& ahead : part.lookahead) {
      if (part.row_count == p.row_count) break;
      ahead = {static_cast<const char*>(ahead.start) + ahead.bytes * first / p.row_count,
               ahead.bytes * part.row_count / p.row_count};
    }
    multiply_floats<PairedTileEpilogue, PairKernels::panel_vectors>(part);
  }
}

constexpr PairKernels pair_list = {
    .tile_rows = PairedTileEpilogue<PairKernels::panel_vectors>::most_rows,
    .multiply = multiply_balanced,
    .balance_rows = balance_rows,
    .column_sizes = column_sizes,
    .row_sizes = row_sizes,
    .balance_panel = balance_panel,
};

}  // namespace skerry::cpu::SKERRY_ISA
