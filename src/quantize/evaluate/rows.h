#pragma once

// Walks over a tensor whose channels lie along one axis.

#include <algorithm>
#include <cmath>

#include "core/graph/attributes.h"

namespace skerry::quantization {

/// Calls `visit(element, channel)` for each of `size` elements.
template <class Visit>
void for_elements(Index size, Index channels, Index stride, const Visit& visit) {
  for (Index i = 0; i < size;) {
    for (Index channel = 0; channel < channels; ++channel) {
      for (const Index end = i + stride; i < end; ++i) visit(i, channel);
    }
  }
}

/// Calls `visit(first)` for each row: `channels` elements that lie `stride` apart.
template <class Visit>
void for_rows(Index size, Index channels, Index stride, const Visit& visit) {
  for (Index start = 0; start < size; start += channels * stride) {
    for (Index i = 0; i < stride; ++i) visit(start + i);
  }
}

/// Copies a row into `row`. Unless `sharpness` is 0, it then takes the softmax of the row times
/// that.
inline void read_row(const float* first, Index stride, float sharpness, Floats& row) {
  for (Index c = 0; c < std::ssize(row); ++c) row[c] = first[c * stride];
  if (sharpness == 0) return;
  const float top = std::ranges::max(row);
  double sum = 0;
  for (float& x : row) sum += x = std::exp(std::max((x - top) * sharpness, -60.0F));
  for (float& x : row) x /= static_cast<float>(sum);
}

}  // namespace skerry::quantization
