#pragma once

// A plan holds for one set of shapes, and a decoder's cache has another at each token. Yet only a
// few nodes see its length: those that append to it or attend to it, and the arithmetic of masks
// and positions. They run one at a time, outside any plan. The layers between them then have the
// same shapes at each token, and keep their plans.

#include "core/graph/graph.h"

namespace skerry::passes {

struct Caches {
  /// For each value: whether it may be a cache with spare rows. Only unplanned nodes read those.
  std::vector<bool> values;

  /// For each node: whether it reads such a value, or may otherwise change shape with each token.
  std::vector<bool> unplanned;
};

/// A cache is an input that a node lengthens along its last axis but one, to give an output. It may
/// also be that of an If's branch.
Caches find_caches(const Graph& graph);

}  // namespace skerry::passes
