#pragma once

#include "backends/cpu/simd/layer_kernels.h"

// The inner loops of a paired product; gemm/paired_sum.h has the method.
// Like kernel_set.h, this header may hold no inline code.

namespace skerry::cpu {

/// Once a row of inputs or a column of weights is scaled to about unit size, an element counts as
/// present from these sizes on.
inline constexpr float least_present_input = 0x1p-6F;
inline constexpr float least_present_weight = 0x1p-14F;

struct PairKernels {
  static constexpr int panel_vectors = 2;
  int tile_rows;

  /// Like `LayerKernels::multiply`, for a product that has a `Balance`. Its runs are whole triples.
  void (*multiply)(const Product& product);

  /// Copies the runs of each of a product's rows to `out`, times `factors` and a power of two, with
  /// zeros up to `depth`. Rows of `out` have room for four more vectors, and `factors` for one.
  /// Gives whether all rows are paired.
  bool (*balance_rows)(const Product& product, const float* factors, OutputRows out, Index depth,
                       RowBalance* balances);

  // These take a dense panel, whose `columns` are whole vectors.

  /// `out[c]` is the sum of `|panel[k][c] * by_row[k]|`.
  void (*column_sizes)(const float* panel, Index depth, Index columns, const float* by_row,
                       float* out);

  /// Adds the sum of `|panel[k][c] * by_column[c]|` to `out[k]`.
  void (*row_sizes)(const float* panel, Index depth, Index columns, const float* by_column,
                    float* out);

  /// Scales the panel by both, and gives each column's correction and count of present weights.
  void (*balance_panel)(float* panel, Index depth, Index columns, const float* by_row,
                        const float* by_column, float* corrections, float* present);
};

}  // namespace skerry::cpu
