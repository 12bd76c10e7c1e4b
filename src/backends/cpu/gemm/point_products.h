#pragma once

// Winograd's convolutions are one GEMM for each point of their transform. All have the same shape,
// and differ in their rows and weights.

#include <optional>

#include "backends/cpu/gemm/paired_sum.h"

namespace skerry::cpu {

/// Where the packed matrices of some points lie. Plain ones are interleaved, so that a panel's
/// weights are one stream through all points. Paired ones each have their own scales.
struct PointLayout {
  PointLayout(const KernelSet& kernels, Index points, Index depth, Index columns, bool is_paired);

  /// Where the panel starts for the first point.
  Index start(Index panel) const {
    return panels.first(panel) * (is_paired ? paired_depth(depth) : points * depth);
  }

  /// From a panel of one point to that of the next.
  Index stride(Index panel) const {
    return is_paired ? size / points : panels.padded(panel) * depth;
  }

  /// For paired weights: where what follows a point's panels starts.
  Index tail(Index point) const { return point * stride(0) + start(panels.count()); }

  Index points;
  Index depth;
  bool is_paired;
  Panels panels;
  Index size;
};

class PointProducts {
 public:
  PointProducts(const KernelSet& kernels, Index points, std::span<const Run> runs, Index columns,
                bool is_paired);

  const PointLayout& layout() const { return layout_; }

  /// Makes room for up to that many rows.
  void reserve(ScratchLayout& scratch, Index rows);

  /// The rows of all points. Those of the first are given, and each further point's are `plane`
  /// floats on.
  struct Inputs {
    const float* const* rows;
    Index count;
    Index plane;

    /// What plain products prefetch, if they are not to prefetch the weights.
    Lookahead ahead[2];
  };

  /// Must be called once for new inputs, before `multiply`.
  void stage(const Inputs& x, const float* weights, std::byte* scratch) const;

  /// Gives the sums of one panel for the first row, by point. Each further row's follow, a padded
  /// panel's width on. `weights_end` is that of `BlockedSum::multiply`.
  Rows multiply(const Inputs& x, const float* weights, Index panel, std::byte* scratch,
                const float* weights_end) const;

 private:
  std::byte* staged(Index point, std::byte* scratch) const {
    return staged_.in(scratch) + point * staged_bytes_;
  }

  const KernelSet& kernels_;
  BlockedSum sum_;
  PointLayout layout_;
  std::optional<PairedSum> paired_;
  Index plane_ = 0;
  Index staged_bytes_ = 0;
  ScratchLayout::Array<std::byte> staged_;
  ScratchLayout::Array<float> partial_;
  ScratchLayout::Array<float> sums_;
};

/// Whether that many weights stay in L2 from one block of rows to the next.
inline bool stay_in_l2(Index weights) { return weights <= l2_floats() * 5 / 8; }

/// At least that many floats, as an odd number of cache lines. Planes that far apart fall into
/// different cache sets.
inline Index plane_size(Index floats) { return (divide_up(floats, 16) | 1) * 16; }

}  // namespace skerry::cpu
