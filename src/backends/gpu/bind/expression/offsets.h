#pragma once

#include "backends/gpu/launch/launch.h"

namespace skerry::gpu {

/// The arithmetic from the flat index of a position in a shape to the offset of an operand's
/// element. Each axis costs a division, so neighbouring axes whose strides continue are merged.
class Offsets {
 public:
  /// `strides` has one for each axis of `shape`. They may be zero or negative.
  Offsets(const Shape& shape, const Shape& strides);

  /// Gives the kernel `int NAME(int i)`, and sizes whose names start with `NAME_`.
  void print(Launch& launch, std::string_view name) const;

  /// The four positions from each multiple of 4 on are neighbours, and 4 divides the first offset.
  bool has_runs_of_four() const;

  /// Those four positions have the same offset.
  bool repeats_four_times() const;

  /// 4 divides every offset.
  bool is_aligned() const;

  /// The merged axes, the innermost first. None has size 1.
  struct Axis {
    Index size;
    Index stride;
  };
  const std::vector<Axis>& axes() const { return axes_; }

 private:
  bool keeps_fours_together(Index stride) const;

  std::vector<Axis> axes_;
};

}  // namespace skerry::gpu
