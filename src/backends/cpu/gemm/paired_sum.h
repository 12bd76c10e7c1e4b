#pragma once

// A product that is faster than the multiply-add units alone allow. AMD's Zen cores have two vector
// adders beside those two units, and a plain product leaves them idle. Winograd's identity for
// inner products ("A New Algorithm for Inner Product", 1968) takes two steps with one
// multiplication:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The last two terms are *corrections*, summed once for each row and each column. One such pair
// and then one plain step keep all four units busy.
//
// The trap is rounding. The identity adds inputs to weights, so it is accurate only where they are
// of like size, and its error follows the size of a whole row and column, not that of the terms. So
// both are *balanced* by powers of two, which is exact:
//
// - Each channel's weights are brought to a common size, and its inputs get the inverse. An input's
//   size is then its real share in the result.
// - Each column and each row is brought to about unit size.
// - The second element of every other pair changes its sign on both sides. Otherwise the
//   corrections of inputs that are all positive would grow with the sum's length.
//
// A layer with many missing weights is not paired. Neither is a row that is not finite, or in which
// a few elements dwarf all others: it takes plain steps. That depends on the row alone, and so
// neither on threads nor on the batch.

#include <optional>

#include "backends/cpu/gemm/panels.h"
#include "backends/cpu/simd/pair_kernels.h"
#include "skerry/tensor.h"

namespace skerry::cpu {

/// The rows of a paired panel, for a sum of that length.
inline Index paired_depth(Index depth) { return round_up(depth, 3); }

inline Panels panels_for(const KernelSet& kernels, Index columns, bool is_paired) {
  return {kernels, columns, is_paired ? PairKernels::panel_vectors : kernels.layers->panel_vectors};
}

/// The floats that a balanced matrix takes. It starts with its panels, each of `paired_depth` rows.
Index paired_size(const Panels& panels, Index depth);

/// Balances a matrix in place, once the first `depth` rows of each panel are written. False if the
/// weights do not suit the method: its products then take plain steps, and are slower than unpaired
/// ones.
bool balance_weights(const KernelSet& kernels, ThreadPool& pool, const Panels& panels, Index depth,
                     float* packed);

/// Writes `depth` rows of one panel of a balanced matrix as they were before.
void unbalance_panel(const Panels& panels, Index depth, const float* packed, Index panel,
                     float* out);

class PairedSum {
 public:
  PairedSum(const KernelSet& kernels, std::span<const Run> runs, Index columns);

  Index depth() const { return sum_.depth(); }

  /// Makes room for up to that many rows.
  void reserve(ScratchLayout& layout, Index rows);

  /// Balances a copy of the rows from `shift` on, in scratch memory. `tail` is what follows the
  /// panels of the balanced weights.
  void stage(const float* const* rows, Index count, const float* tail, std::byte* scratch,
             Index shift = 0) const;

  /// Like `BlockedSum::multiply`, for the staged rows and the panel that starts at `column`.
  void multiply(Product product, const float* tail, Index column, std::byte* scratch,
                const float* weights_end, float* widened = nullptr) const;

  Index widened_size() const { return sum_.widened_size(panels_); }

 private:
  const KernelSet& kernels_;
  std::vector<Run> runs_;
  Index depth_;  // Without its padding
  Panels panels_;
  BlockedSum sum_;
  Index pitch_;
  ScratchLayout::Array<float> staged_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<RowBalance> balances_;
  ScratchLayout::Array<bool> are_all_paired_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace skerry::cpu
