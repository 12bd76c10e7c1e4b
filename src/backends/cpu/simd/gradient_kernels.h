#pragma once

#include "backends/cpu/simd/layer_kernels.h"

// The inner loops that only training needs. Like kernel_set.h, this header may hold no inline code.

namespace skerry::cpu {

/// A product with a sparse matrix. Each term is a multiple of a window of `in`, and the sum of each
/// list of terms is added to a window of `out`. A window consists of whole vectors, which may
/// overlap.
struct SparseProduct {
  struct Term {
    std::int32_t offset;  ///< Of its window
    float factor;
  };
  struct List {
    std::int32_t end;     ///< Among the terms. It starts where the list before it ends
    std::int32_t offset;  ///< Of its window
  };

  const float* in;
  const Index* in_vectors;  ///< Where each vector of a window starts
  float* out;
  const Index* out_vectors;
  Index vectors;
  const Term* terms;
  const List* lists;
  Index list_count;
};

struct GradientKernels {
  /// `out[c] += a[0][c] * b[0][c] + a[1][c] * b[1][c] + ...`
  void (*dot_columns)(Rows a, Rows b, float* out, Index rows, Index columns);

  /// Packs a panel whose row `r` starts at `rows[r] + shift`.
  void (*gather_panel)(const float* const* rows, Index shift, float* out, Index count,
                       Index columns);

  /// Like `max_pool`, but writes as int32 which pixel holds the first maximum. The line's first
  /// pixel is number `first`, and the one below it `first + below`.
  void (*find_maxima)(const WindowLine& line, Index first, Index below);

  void (*multiply_sparse)(const SparseProduct& product);
};

}  // namespace skerry::cpu
