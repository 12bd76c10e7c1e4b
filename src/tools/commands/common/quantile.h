#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/shape.h"

namespace skerry {

/// The least of `values` that `fraction` of them do not exceed. Reorders them.
inline double quantile(std::span<double> values, double fraction) {
  const auto rank = static_cast<Index>(std::ceil(fraction * static_cast<double>(values.size())));
  const auto at = values.begin() + std::max<Index>(rank - 1, 0);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

}  // namespace skerry
