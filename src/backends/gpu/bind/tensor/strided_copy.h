#pragma once

// Copies of elements of any type, for all binders.

#include "backends/gpu/bind/binders.h"
#include "core/base/geometry/strides.h"

namespace skerry::gpu {

/// Copies the elements of `shape`, which lie in `from` as `layout` says, to the dense `to`.
Launch strided_copy(const Operand& from, const Shape& shape, const StridedLayout& layout,
                    const Operand& to);

/// Sets all of `to` to the one element of `value`, or without that to zero.
Launch fill(const Operand& to, const Tensor& value = {});

/// Copies input 0 to output 0, and lets the plan give them one memory, where it copies nothing.
Launch copy_for_update(Binding& io);

}  // namespace skerry::gpu
