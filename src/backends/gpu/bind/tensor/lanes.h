#pragma once

// What the kernels that move elements share. They move 16 bytes at once where the rows allow it.

#include <bitset>

#include "backends/gpu/bind/binders.h"

namespace skerry::gpu {

/// The same elements as unsigned integers, so that one compiled kernel moves all types of a width.
Operand bits(const Operand& elements);

/// The one element of `value` as source, with the type that `bits` gives.
std::string bits_literal(const Tensor& value);

/// Gives the kernel lanes.glsl, for elements of `dtype` that may be taken from any multiple of
/// `run` on. `scalar` is the type of one. Gives the number of lanes.
Index use_lanes(Launch& launch, DType dtype, Index run, std::string_view scalar = "y_type");

/// A launch that writes all of `y`, which is not empty, with a `file` that ends in pick.glsl. A
/// thread of a small launch, or one whose pick `is_costly`, picks only once.
Launch pick_launch(std::string file, const Operand& y, Index run, bool is_costly = false);

/// Reads input `i` as `name` if the node has it, and defines `flag` as whether it does.
void read_if_given(Launch& launch, const Binding& io, int i, std::string name,
                   std::string_view flag);

/// What a kernel has reported, which may be the result of `tagged_fault` in positions.glsl.
struct TaggedFault {
  explicit TaggedFault(Index reported);

  int tag = 0;  ///< 0 for a plain value
  Index value;
};

/// Gives the kernel `EACH_AXIS`, which is `KEPT(k)` or `MAPPED(k)` for each axis, the innermost
/// first, with its size in `to` as `SIZE_k` and its stride in `from` as `STRIDE_k`. Neighbours that
/// are kept become one axis.
void list_axes(Launch& launch, const Shape& from, const Shape& to, std::bitset<max_rank> mapped);

/// The elements of `shape` that one position of the last `mapped` axis holds.
Index kept_run(const Shape& shape, std::bitset<max_rank> mapped);

}  // namespace skerry::gpu
