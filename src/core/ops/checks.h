#pragma once

// Checks for `infer`. Each passes while what it looks at is not known yet.

#include "core/ops/operands.h"

namespace skerry::ops {

/// Input `i` is int32 or int64, or is left out.
void require_indices(const Operands& io, int i);

/// The type of inputs `first` to `last`, which is float32 or float64. May throw `NotYetKnown`.
DType float_dtype(const Operands& io, int first, int last);

/// Input `i` has that shape, or is left out.
void require_dims(const Operands& io, int i, const Dims& dims);

/// Input `i` has one element, or is left out.
void require_one(const Operands& io, int i);

/// The one element of integer input `i`, which is not negative.
Dim count_in(const Operands& io, int i);

}  // namespace skerry::ops
