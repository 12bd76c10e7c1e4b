#include "core/base/geometry/point_sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace skerry {
namespace {

using Filter = PointSampler::Filter;
using Outside = PointSampler::Outside;

/// Along one axis.
struct Taps {
  std::array<Index, 4> positions;
  std::array<double, 4> weights;
  int count;
};

/// Keys's kernel with a = -0.75, at a distance of up to 2.
double cubic_weight(double d) {
  return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : ((-0.75 * d + 3.75) * d - 6) * d + 3;
}

void find_taps(Filter filter, Outside outside, Index size, double x, Taps& taps) {
  const bool mirrored = outside >= Outside::mirrored_at_edge;
  require(mirrored ? std::isfinite(x) : !std::isnan(x), "cannot sample at the coordinate {}", x);
  taps.count = 0;
  if (size == 0) return;

  // Bring the point near the image, so that its position is a small integer.
  const auto end = static_cast<double>(size);
  const Index period = outside == Outside::mirrored_at_edge ? 2 * size : 2 * size - 2;
  if (mirrored) {
    x = period == 0 ? 0 : std::fmod(x, static_cast<double>(period));
  } else if (outside == Outside::zeros) {
    x = std::clamp(x, -3.0, end + 2);
  } else if (x < -0.5 || x > end - 0.5) {
    x = std::clamp(x, 0.0, end - 1);
  }

  const auto add = [&](double at, double weight) {
    auto i = static_cast<Index>(at);
    if (i < 0 || i >= size) {
      if (outside == Outside::zeros) return;
      if (mirrored && period > 0) {
        i = (i % period + period) % period;
        if (i >= size) i = period - i - (outside == Outside::mirrored_at_edge ? 1 : 0);
      }
      i = std::clamp<Index>(i, 0, size - 1);
    }
    taps.positions[taps.count] = i;
    taps.weights[taps.count++] = weight;
  };
  const double low = std::floor(x);
  if (filter == Filter::nearest) {
    add(std::nearbyint(x), 1);
  } else if (filter == Filter::linear) {
    add(low, 1 - (x - low));
    add(low + 1, x - low);
  } else {
    for (int i = -1; i <= 2; ++i) add(low + i, cubic_weight(std::abs(low + i - x)));
  }
}

void combine(std::span<const Index> sizes, const Taps* taps, Index pixel, double weight,
             const PointSampler::Visitor& visitor) {
  for (int i = 0; i < taps->count; ++i) {
    const Index at = pixel * sizes[0] + taps->positions[i];
    if (sizes.size() == 1) {
      visitor(at, weight * taps->weights[i]);
    } else {
      combine(sizes.subspan(1), taps + 1, at, weight * taps->weights[i], visitor);
    }
  }
}

}  // namespace

void PointSampler::visit(const double* point, Visitor visitor) const {
  if (sizes.empty()) return visitor(0, 1);
  std::array<Taps, most_axes> taps;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    find_taps(filter, outside, sizes[axis], point[axis], taps[axis]);
  }
  combine(sizes, taps.data(), 0, 1, visitor);
}

}  // namespace skerry
