#pragma once

// Checks for `infer`. One that needs a fact which is not known yet passes, and is made again when
// the node is planned.

#include "core/ops/operator.h"

namespace skerry::ops {

/// Input `i` is int32 or int64, or is left out.
void require_indices(const Operands& io, int i);

/// The type of inputs `first` to `last`, which is float32 or float64. May throw `NotYetKnown`.
DType float_dtype(const Operands& io, int first, int last);

/// Input `i` has that shape, or is left out. The message calls it by `name`, or else by its number.
void require_dims(const Operands& io, int i, const Dims& dims, std::string_view name = {});

/// Input `i` has one element, or is left out.
void require_one(const Operands& io, int i);

/// The one element of integer input `i`, which is not negative.
Dim count_in(const Operands& io, int i);

/// The type of input `i`, which may be `undefined`. Throws if it is a sequence.
DType element_type(const Operands& io, int i);

/// The elements of a list of sizes or counts. Throws if one is negative.
Dims sizes_in(const Operands& io, int i);

/// The `count` axes that optional input `i` lists, counted from the front: by default the first.
Ints listed_axes(const Operands& io, int i, Index count, int rank);

/// Output 0 has `dtype`, and the shape that all inputs broadcast to.
void infer_broadcast(Inference& io, DType dtype);

/// Throws unless `dtype` is a float or integer type that C++ has, or is not known yet.
void require_number(DType dtype);

}  // namespace skerry::ops
