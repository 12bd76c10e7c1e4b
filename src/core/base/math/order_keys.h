#pragma once

// Maps numbers of any type to integers in the same order, so that sorting needs no code for each
// type.

#include "core/base/dtype.h"
#include "core/base/shape.h"

namespace skerry {

/// Writes keys that compare as the numbers do, which lie `stride` elements apart. The two zeros are
/// equal, and so are all NaNs, which come after infinity.
void order_keys(DType dtype, const std::byte* in, Index stride, std::span<std::uint64_t> keys);

}  // namespace skerry
