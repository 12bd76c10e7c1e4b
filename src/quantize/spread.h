#pragma once

#include "core/base/shape.h"
#include "core/base/split_mix.h"

namespace skerry::quantization {

/// The position of pick `i`, where `picks` of `total` items are spread over all and stay in order.
/// It is one from each stretch, always the same: a fixed step would miss classes that take turns.
inline Index spread_pick(Index i, Index picks, Index total) {
  const Index first = i * total / picks;
  const Index length = (i + 1) * total / picks - first;
  return first + static_cast<Index>(split_mix(0, i) % length);
}

}  // namespace skerry::quantization
