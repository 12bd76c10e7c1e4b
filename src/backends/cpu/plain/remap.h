#pragma once

#include <bitset>

#include "core/base/dtype.h"
#include "core/base/shape.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// Copies elements of any type, looking each position along some axes up in a table:
/// `out[i][j] = in[sources0[i]][sources1[j]]`. This is gathering, padding and nearest resizing.
class Remap {
 public:
  /// A source that stands for the fill value.
  static constexpr Index outside = -1;

  /// Writes an axis's table. Each entry must be a position of the input, or `outside`.
  using Chooser = FunctionRef<void(int axis, std::span<Index> sources)>;

  /// At least one axis is `mapped`, and the others have one size in both shapes.
  Remap(DType dtype, const Shape& from, const Shape& to, std::bitset<max_rank> mapped);

  Index scratch_bytes() const { return table_size_ * Index{sizeof(Index)}; }

  /// `fill` is one element, or null for zero bytes. The output must not be empty.
  void run(ThreadPool& pool, Chooser choose, const std::byte* in, const std::byte* fill,
           std::byte* out, Index* scratch) const;

 private:
  struct Axis {
    Index size;    // In the output
    Index stride;  // In the input
    Index table;   // Where its table starts, or negative if it has none
  };

  template <class T>
  void copy(ThreadPool& pool, const Index* tables, const T* in, T fill, T* out) const;

  /// Where a row of the last mapped axis starts in the input, or `outside`.
  Index source_of_row(Index row, const Index* tables) const;

  DType dtype_;
  std::vector<Axis> axes_;  // Up to the last mapped one
  Index positions_ = 1;     // Over those axes
  Index table_size_ = 0;
};

}  // namespace skerry::cpu
