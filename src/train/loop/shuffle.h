#pragma once

#include <bit>

#include "core/base/shape.h"
#include "core/base/split_mix.h"

namespace skerry::training {

/// Entry `position` of the permutation of `size` numbers that `key` chooses. It needs no table: a
/// Feistel network permutes the next power of four, and is applied until the result is in range.
inline Index shuffled(Index position, Index size, std::uint64_t key) {
  constexpr int rounds = 8;
  const auto half = (std::bit_width(static_cast<std::uint64_t>(size) | 8) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  std::uint64_t x = position;
  do {
    for (int round = 0; round < rounds; ++round)
      x = (x & mask) << half | ((x >> half ^ split_mix(key, (x & mask) * rounds + round)) & mask);
  } while (x >= static_cast<std::uint64_t>(size));
  return static_cast<Index>(x);
}

}  // namespace skerry::training
