#pragma once

// What the operators that only move elements share.

#include "backends/cpu/tensor/strided_copy.h"
#include "core/ops/operator.h"

namespace skerry::ops {

/// The type of input `i`, which may be `undefined`. Throws if it is a sequence.
DType element_type(const Operands& io, int i);

/// The elements of a list of sizes or counts. Throws if one is negative.
Dims sizes_in(const Operands& io, int i);

/// The `count` axes that optional input `i` lists, counted from the front: by default the first.
Ints listed_axes(const Operands& io, int i, Index count, int rank);

/// Whether a tensor is known to be small enough to have its elements tracked.
bool is_trackable(const Dims& dims);

/// The elements of `shape`, in row-major order, that lie in `elements` at `from`.
Dims pick_elements(const Dims& elements, const Shape& shape, const StridedLayout& from);

/// An operator whose output is input 0, read with strides. It is a view if they are dense.
struct StridedRead : Operator {
  struct Pattern {
    Shape shape;  ///< Of the output's size
    StridedLayout from;
  };

  /// May first set what it knows, and then throw `NotYetKnown`.
  virtual Dims dims(Inference& io) const = 0;

  /// `out` is what `dims` gave, and is not empty.
  virtual Pattern pattern(const Operands& io, Shape out) const = 0;

  void infer(Inference& io) const final;
  Kernel prepare(Binding& io) const final;
};

}  // namespace skerry::ops
