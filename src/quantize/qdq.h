#pragma once

#include "quantize/recipe.h"

namespace skerry::quantization {

/// The network's values keep their numbers, and are what their nodes give before any rounding.
struct QdqGraph {
  Graph graph;

  // For each value of the network.
  ValueIds rounded;  ///< What it is after rounding, or itself
  ValueIds given;    ///< What a float operator reads, or the model gives
};

QdqGraph write_qdq(const Recipe& recipe);

}  // namespace skerry::quantization
