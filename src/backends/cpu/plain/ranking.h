#pragma once

// Finds the k best of a list without sorting all of it.

#include <compare>

#include "core/base/dtype.h"
#include "core/base/shape.h"

namespace skerry::cpu {

struct Ranked {
  std::uint64_t key;
  Index position;

  auto operator<=>(const Ranked&) const = default;
};

/// The elements of `buffer` that `select_top` needs.
Index top_buffer_size(Index count, Index k);

/// Leaves the `k` largest or smallest of `count` numbers at the start of `buffer`, the best first.
/// Of equal ones, the earlier is better. `k` is from 1 to `count`.
void select_top(DType dtype, const std::byte* in, Index stride, Index count, Index k, bool largest,
                Ranked* buffer);

}  // namespace skerry::cpu
