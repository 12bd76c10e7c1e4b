#pragma once

// Finds elements by the indices that a tensor holds.

#include "core/base/dtype.h"
#include "core/base/function_ref.h"
#include "core/base/geometry/strides.h"

namespace skerry::cpu {

/// Maps each item of a tensor of int32 or int64 indices to a run of elements of the data.
class Addresses {
 public:
  /// Gets where the runs of some items start, from item `first` on.
  using Visitor = FunctionRef<void(Index first, std::span<const Index> offsets)>;

  /// Each index stands for its own position, but along `axis`.
  static Addresses of_elements(const Shape& data, const Shape& indices, DType dtype, int axis);

  /// The last axis of the indices holds tuples, which select along the axes after the batch's.
  static Addresses of_tuples(const Shape& data, const Shape& indices, DType dtype, int batch_axes);

  Index items() const { return element_count(shape_); }
  Index run() const { return run_; }

  /// Visits items `begin` to `end`, in order. Throws if an index is out of range.
  void visit(const std::byte* indices, Index begin, Index end, Visitor visitor) const;

 private:
  struct Axis {
    Index size;
    Index stride;
  };

  Shape shape_;              // Of the items
  Shape strides_;            // What an item's own position adds to its offset
  std::vector<Axis> tuple_;  // The axes of the data that an item selects along
  Index run_ = 1;
  DType dtype_ = DType::i64;
};

}  // namespace skerry::cpu
