#include "backends/gpu/bind/expression/offsets.h"

#include <algorithm>

namespace skerry::gpu {
namespace {

bool steps_by_fours(const Offsets::Axis& axis) { return axis.stride % 4 == 0; }

}  // namespace

Offsets::Offsets(const Shape& shape, const Shape& strides) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!axes_.empty() && strides[axis] == axes_.back().size * axes_.back().stride) {
      axes_.back().size *= shape[axis];
    } else {
      axes_.push_back({shape[axis], strides[axis]});
    }
  }
}

// Unsigned division is the cheaper one, and by a power of two it is a shift.
void Offsets::print(Launch& launch, std::string_view name) const {
  std::string sum = "0";
  Index period = 1;
  for (int k = 0; k < std::ssize(axes_); period *= axes_[k++].size) {
    if (axes_[k].stride == 0) continue;
    const auto size = [&](std::string_view role, Index value) {
      std::string macro = format("{}_{}{}", name, role, k);
      launch.size(macro, value);
      return macro;
    };
    sum += " + int(uint(i)";
    if (k > 0) sum += format(" / uint({})", size("PERIOD", period));
    if (k + 1 < std::ssize(axes_)) sum += format(" % uint({})", size("SIZE", axes_[k].size));
    sum += axes_[k].stride == 1 ? ")" : format(") * {}", size("STRIDE", axes_[k].stride));
  }
  launch.code(format("inline int {}(int i) {{ return {}; }}", name, sum));
}

bool Offsets::keeps_fours_together(Index stride) const {
  return axes_[0].stride == stride && (axes_.size() == 1 || axes_[0].size % 4 == 0);
}

bool Offsets::has_runs_of_four() const {
  return !axes_.empty() && keeps_fours_together(1) &&
         std::all_of(axes_.begin() + 1, axes_.end(), steps_by_fours);
}

bool Offsets::repeats_four_times() const { return axes_.empty() || keeps_fours_together(0); }

bool Offsets::is_aligned() const { return std::ranges::all_of(axes_, steps_by_fours); }

}  // namespace skerry::gpu
