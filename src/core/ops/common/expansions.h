#pragma once

// Building blocks for expansions. They need ranks but no sizes, so they defer no node.

#include "core/ops/table.h"

namespace skerry::ops {

/// `first` to `end - 1`.
Ints axes_between(int first, int end);

/// `x` as float32 if it has half precision.
Var widen(Var x);

/// `x + addend`, or `x` if there is none.
Var plus(Var x, Var addend);

/// `x` with `sizes` in place of axes `first` to `end - 1`.
Var regroup(Var x, int first, int end, const Ints& sizes);

/// The size of one axis, as an int64 scalar.
Var size_along(Var x, int axis);

/// 0 to `count - 1`, for an int64 scalar.
Var count_to(Var count);

/// A list with one value for each channel, shaped to broadcast along axis 1 of `rank`.
Var along_channels(Var list, int rank);

Var channels_to_last(Var x);
Var channels_from_last(Var x);

/// `x` with its last two axes swapped.
Var transpose_matrices(Var x);

/// One over the root of the mean square of `x` along `axes`.
Var inverse_rms(Var x, const Ints& axes, float epsilon);

/// Throws unless `dims` may broadcast to `target` and leave it as it is.
void require_broadcasts_to(const Dims& dims, const Dims& target, std::string_view what);

/// The same, and sizes that are still open count for `Expansion::has_unchecked_sizes`.
void require_broadcasts_to(Expansion& io, const Dims& dims, const Dims& target,
                           std::string_view what);

/// `x` with axis `from` taken out and put in at position `to`, as NumPy's `moveaxis` does.
Var move_axis(Var x, int from, int to);

Var swap_axes(Var x, Index a, Index b);

/// `x` with the shape that the lists in `sizes` make together. A size of 0 means 0.
Var reshape_to(Var x, const Vars& sizes);

/// `op`, such as Less or Max, of `x` and a scalar of its type.
Var with_scalar(Op op, Var x, double scalar);

}  // namespace skerry::ops
