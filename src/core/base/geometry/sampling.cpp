#include "core/base/geometry/sampling.h"

#include <algorithm>
#include <cmath>

namespace skerry {
namespace {

using Transform = Sampling::Transform;

double unscaled(const Sampling& sampling, const ResizedAxis& axis, double length) {
  const double exact = length * axis.original / axis.stretched;
  // A given scale is a float32. Rounding to that precision restores an intended tie: 3 / 0.6f is 5,
  // not just below it. PyTorch and ONNX Runtime pick the same pixel.
  constexpr double has_room_for_halves = 0x1p20;
  const bool snaps = sampling.filter == Sampling::Filter::nearest && axis.original == 1 &&
                     exact < has_room_for_halves;
  return snaps ? static_cast<float>(exact) : exact;
}

/// The input coordinate of an output position. NaN if a crop puts it outside the input.
double coordinate(const Sampling& sampling, const ResizedAxis& axis, Index position) {
  const auto y = static_cast<double>(position);
  const auto from = static_cast<double>(axis.from);
  const auto to = static_cast<double>(axis.to);
  const auto centre = [&] { return unscaled(sampling, axis, y + 0.5); };
  switch (sampling.transform) {
    case Transform::half_pixel: return centre() - 0.5;
    case Transform::half_pixel_symmetric:
      return (from - unscaled(sampling, axis, to)) / 2 + centre() - 0.5;
    case Transform::pytorch_half_pixel: return to == 1 ? 0 : centre() - 0.5;
    case Transform::align_corners: return to == 1 ? 0 : y * (from - 1) / (to - 1);
    case Transform::asymmetric: return unscaled(sampling, axis, y);
    case Transform::half_pixel_for_nearest: return centre();
    case Transform::crop: break;
  }
  const double extent = (axis.crop_end - axis.crop_start) * (from - 1);
  const double x = axis.crop_start * (from - 1) + (to == 1 ? extent / 2 : y * extent / (to - 1));
  // The region is given in float32, whose rounding must not push a point on the edge outside.
  const double slack = (from - 1) * 0x1p-23;
  return x >= -slack && x <= from - 1 + slack ? std::clamp(x, 0.0, from - 1) : std::nan("");
}

/// Antialiasing widens the filter when it shrinks: distances are multiplied by this.
double sharpness(const Sampling& sampling, const ResizedAxis& axis) {
  return sampling.antialias ? std::min(axis.scale(), 1.0) : 1;
}

double weight_at(const Sampling& sampling, double distance) {
  const double x = std::abs(distance);
  if (sampling.filter == Sampling::Filter::linear) return std::max(1 - x, 0.0);
  const double a = sampling.cubic_a;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

double rounded(Sampling::Rounding rounding, double x) {
  switch (rounding) {
    case Sampling::Rounding::prefer_floor: return std::ceil(x - 0.5);
    case Sampling::Rounding::prefer_ceil: return std::floor(x + 0.5);
    case Sampling::Rounding::floor: return std::floor(x);
    default: return std::ceil(x);
  }
}

}  // namespace

Index Sampling::nearest(const ResizedAxis& axis, Index position) const {
  const double x = coordinate(*this, axis, position);
  if (std::isnan(x)) return outside;
  return std::clamp<Index>(static_cast<Index>(rounded(rounding, x)), 0, axis.from - 1);
}

Index Sampling::taps(const ResizedAxis& axis) const {
  const double radius = filter == Filter::cubic ? 2 : 1;
  return 2 * static_cast<Index>(std::ceil(radius / sharpness(*this, axis)));
}

template <class T>
void Sampling::weigh(const ResizedAxis& axis, Index position, Index* sources, T* weights) const {
  const double x = coordinate(*this, axis, position);
  if (std::isnan(x)) {
    sources[0] = outside;
    return;
  }
  const Index count = taps(axis);
  const Index first = static_cast<Index>(std::floor(x)) + 1 - count / 2;
  const double factor = sharpness(*this, axis);
  double total = 0;
  for (Index i = 0; i < count; ++i) {
    sources[i] = std::clamp<Index>(first + i, 0, axis.from - 1);
    const bool excluded = exclude_outside && sources[i] != first + i;
    const double distance = static_cast<double>(first + i) - x;
    weights[i] = excluded ? 0 : static_cast<T>(weight_at(*this, factor * distance));
    total += weights[i];
  }
  if (!(antialias || exclude_outside) || total == 0) return;
  for (Index i = 0; i < count; ++i) weights[i] = static_cast<T>(weights[i] / total);
}

template void Sampling::weigh(const ResizedAxis&, Index, Index*, float*) const;
template void Sampling::weigh(const ResizedAxis&, Index, Index*, double*) const;

}  // namespace skerry
