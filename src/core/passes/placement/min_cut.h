#pragma once

#include <span>
#include <vector>

#include "core/base/shape.h"

namespace skerry::passes {

/// Vertices that cost `weight` unless they are all on one side.
struct Net {
  std::vector<int> vertices;
  Index weight;
};

/// Parts the vertices in two at the least cost, with `source` and `sink` on different sides. Gives
/// whether each is on the side of `source`, which is as small as that cost allows.
std::vector<bool> minimum_cut(int vertices, std::span<const Net> nets, int source, int sink);

}  // namespace skerry::passes
