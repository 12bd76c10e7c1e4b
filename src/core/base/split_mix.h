#pragma once

#include <cstdint>

namespace skerry {

/// Number `i` of the SplitMix64 sequence that starts from `state`. Random choices that come from
/// it are the same on any thread, and after a restart.
constexpr std::uint64_t split_mix(std::uint64_t state, std::uint64_t i) {
  std::uint64_t z = state + (i + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

}  // namespace skerry
