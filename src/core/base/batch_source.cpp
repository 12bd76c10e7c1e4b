#include "core/base/batch_source.h"

#include <algorithm>
#include <cmath>

namespace skerry {

std::optional<Index> first_with_nan(const Tensor& batch, Index samples) {
  if (batch.dtype() != DType::f32) return {};
  const auto values = batch.values<float>();
  const auto found = std::ranges::find_if(values, [](float x) { return std::isnan(x); });
  if (found == values.end()) return {};
  return (found - values.begin()) * samples / std::ssize(values);
}

}  // namespace skerry
