#pragma once

#include <algorithm>

#include "backends/cpu/plain/plain.h"
#include "core/base/shape.h"

namespace skerry::cpu {

/// The columns of a weight matrix, cut into panels as wide as the micro-kernel's tile and as equal
/// as can be. Packed, a panel is its rows one after the other, each padded to whole vectors.
class Panels {
 public:
  Panels(const KernelSet& kernels, Index columns)
      : lanes_(kernels.lanes),
        columns_(columns),
        vectors_(divide_up(columns, lanes_)),
        count_(divide_up(vectors_, kernels.layers->panel_vectors)) {}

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

/// Packs one panel of a `depth` by columns matrix to `out`. `matrix`
/// may be unaligned.
void pack_panel(const KernelSet& kernels, const Panels& panels, Index panel, const float* matrix,
                MatrixStrides strides, Index depth, float* out);

/// Points `pointers` at `count` rows, `stride` apart.
void point_at_bytes(const float** pointers, const void* first, Index stride, Index count);

inline void point_at_rows(const float** pointers, const float* first, Index stride, Index count) {
  point_at_bytes(pointers, first, stride * Index{sizeof(float)}, count);
}

inline Lookahead lookahead(const float* start, Index count) {
  return {start, count * Index{sizeof(float)}};
}

/// The epilogue of the outputs from that row and column on.
inline Epilogue shifted(Epilogue epilogue, Index row, Index column) {
  if (epilogue.bias != nullptr) epilogue.bias += column;
  if (epilogue.residual.data != nullptr)
    epilogue.residual.data += row * epilogue.residual.stride + column;
  return epilogue;
}

/// What a product sums over: runs of its rows, in parts whose weights stay in L2.
class Summation {
 public:
  using Kernel = void (*)(const Product&);

  /// Without a `kernel`, it multiplies floats.
  explicit Summation(std::span<const Run> runs, Kernel kernel = nullptr);
  explicit Summation(Index depth) : Summation(std::array{Run{0, depth}}) {}

  Index depth() const { return depth_; }

  /// The floats that `multiply` needs in `partial`.
  Index partial_size(Index rows, const Panels& panels) const {
    return parts_.size() > 1 ? rows * panels.widest() : 0;
  }

  /// Computes `product`, whose runs are not set. If `weights_end` is set, each part fetches the
  /// weights that follow it, up to there; else the product's own lookahead is used.
  void multiply(const KernelSet& kernels, const Product& product, float* partial,
                const float* weights_end = nullptr) const;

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
