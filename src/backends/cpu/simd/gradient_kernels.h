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

  /// `out[r][c] = rows[r][shift + c]`
  void (*gather_rows)(const float* const* rows, Index shift, OutputRows out, Index count,
                      Index columns);

  /// Like `max_pool`, but writes as int32 which pixel holds the first maximum. The line's first
  /// pixel is number `first`, and the one below it `first + below`.
  void (*find_maxima)(const WindowLine& line, Index first, Index below);

  void (*multiply_sparse)(const SparseProduct& product);

  /// For F(4, 3), the transpose of the output's transform: from 16 pixels to 36 points.
  void (*to_winograd_points)(const float* const* pixels, OutputRows points, Index channels);

  /// And that of the weights' transform: from 36 points of whole vectors to 9 taps, to which it
  /// perhaps `adds`.
  void (*to_winograd_taps)(Rows points, bool adds, OutputRows taps, Index channels);
};

}  // namespace skerry::cpu
