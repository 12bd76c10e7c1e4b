#pragma once

#include "core/base/shape.h"
#include "core/base/split_mix.h"

namespace skerry::quantization {

/// Stratified sampling: cuts `total` items into `picks` equal runs, and gives the position of a
/// fixed pseudo-random item in run `i`. A constant stride would miss classes that alternate.
inline Index stratified_pick(Index i, Index picks, Index total) {
  const Index first = i * total / picks;
  const Index length = (i + 1) * total / picks - first;
  return first + static_cast<Index>(split_mix(0, i) % length);
}

}  // namespace skerry::quantization
