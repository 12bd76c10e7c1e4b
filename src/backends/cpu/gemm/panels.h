#pragma once

// The parts of a GEMM around its micro-kernel, after Goto and van de Geijn, "Anatomy of
// High-Performance Matrix Multiplication" (2008). The right operand is packed into panels of
// columns, which the micro-kernel reads in order. The left operand is never packed, since its rows
// are reached through pointers. A long sum is cut into blocks whose weights stay in L2.
//
// Where a sum is cut decides how it rounds, so that depends on the shape alone and never on
// threads.

#include "backends/cpu/plain/plain.h"
#include "backends/cpu/schedule/tiling.h"
#include "core/platform/cpu.h"

namespace skerry::cpu {

inline Index l2_floats() { return static_cast<Index>(l2_cache_bytes() / sizeof(float)); }

/// The columns of a weight matrix, cut into nearly equal panels that are at most as wide as the
/// micro-kernel's tile. A packed panel holds its rows in order, each padded to whole vectors.
class Panels {
 public:
  Panels(const KernelSet& kernels, Index columns)
      : Panels(kernels, columns, kernels.layers->panel_vectors) {}
  Panels(const KernelSet& kernels, Index columns, int most_vectors)
      : lanes_(kernels.lanes),
        columns_(columns),
        vectors_(divide_up(columns, lanes_)),
        count_(divide_up(vectors_, most_vectors)) {}

  Index count() const { return count_; }
  Index first(Index panel) const { return vectors_ * panel / count_ * lanes_; }
  Index padded(Index panel) const { return first(panel + 1) - first(panel); }
  Index columns(Index panel) const { return std::min(first(panel + 1), columns_) - first(panel); }
  Index padded_total() const { return vectors_ * lanes_; }
  Index widest() const { return count_ == 0 ? 0 : divide_up(vectors_, count_) * lanes_; }

 private:
  Index lanes_;
  Index columns_;
  Index vectors_;
  Index count_;
};

/// Packs one panel of a matrix with `depth` rows to `out`. `matrix` may be unaligned.
void pack_panel(const KernelSet& kernels, const Panels& panels, Index panel, const float* matrix,
                MatrixStrides strides, Index depth, float* out);

/// Points `pointers` at `count` rows that are `stride` bytes apart.
void point_at_bytes(const float** pointers, const void* first, Index stride, Index count);

/// The same, with the stride in floats.
inline void point_at_rows(const float** pointers, const float* first, Index stride, Index count) {
  point_at_bytes(pointers, first, stride * Index{sizeof(float)}, count);
}

/// Asks the micro-kernel to prefetch `count` floats.
inline Lookahead lookahead(const float* start, Index count) {
  return {start, count * Index{sizeof(float)}};
}

/// Part `i` of `parts` of a lookahead.
inline Lookahead part_of(Lookahead whole, Index parts, Index i) {
  const Span span = share(std::max<Index>(whole.bytes, 0), parts, i);
  return {static_cast<const std::byte*>(whole.start) + span.begin, span.size()};
}

/// `epilogue`, for a block of the output that starts at that row and column.
inline Epilogue shifted(Epilogue epilogue, Index row, Index column) {
  if (epilogue.bias != nullptr) epilogue.bias += column;
  if (epilogue.residual.data != nullptr)
    epilogue.residual.data += row * epilogue.residual.stride + column;
  return epilogue;
}

/// Takes `sums`, which have their bias, through the rest of the epilogue.
void finish_sums(const KernelSet& kernels, Rows sums, const Epilogue& epilogue, OutputRows y,
                 Index rows, Index columns);

/// The depth of a product, as runs of neighbouring elements in each row of the left operand. The
/// runs are grouped into parts whose weights stay in L2.
class BlockedSum {
 public:
  using Kernel = void (*)(const Product&);

  /// Without a `kernel`, it multiplies floats. Parts start at multiples of `unit`.
  explicit BlockedSum(std::span<const Run> runs, Kernel kernel = nullptr, Index unit = 1);
  explicit BlockedSum(Index depth) : BlockedSum(std::array{Run{0, depth}}) {}

  Index depth() const { return depth_; }

  /// The floats that `multiply` needs in `partial`.
  Index partial_size(Index rows, const Panels& panels) const {
    return parts_.size() > 1 ? rows * panels.widest() : 0;
  }

  /// Computes `product` one part at a time, and sets its runs for each. With `weights_end`, each
  /// part prefetches the weights that follow it, up to there. Without, the product's own lookahead
  /// is used.
  void multiply(const KernelSet& kernels, const Product& product, float* partial,
                const float* weights_end = nullptr, float* widened = nullptr) const;

  /// The floats that `multiply` needs in `widened`, to share weights of 16 bits among several rows.
  Index widened_size(const Panels& panels) const { return parts_[0].depth * panels.widest(); }

 private:
  struct Part {
    Index first_run;
    Index runs;
    Index depth;
  };

  std::vector<Run> runs_;
  std::vector<Part> parts_;
  Index depth_ = 0;
  Kernel kernel_;
};

}  // namespace skerry::cpu
