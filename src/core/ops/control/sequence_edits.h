#pragma once

// A sequence never changes, but a loop that builds one must not copy it on every trip. So the
// result of an edit at either end shares its items with the source, and takes constant time on
// average. An edit elsewhere copies the list, though not the tensors' elements.

#include "core/base/shape.h"

namespace skerry::ops {

/// Throws unless `item` is a tensor of the others' type, and all together stay within the limit.
Tensor with_item(const Tensor& sequence, Index position, const Tensor& item);

Tensor without_item(const Tensor& sequence, Index position);

}  // namespace skerry::ops
