#pragma once

#include "core/base/function_ref.h"
#include "core/base/shape.h"

namespace skerry {

/// Says which pixels blend into an image's value at any point. Pixels lie at whole coordinates.
struct PointSampler {
  /// A cubic filter has 4 to this power taps.
  static constexpr int most_axes = 6;

  enum class Filter { linear, nearest, cubic };

  /// What lies outside the image.
  enum class Outside {
    zeros,
    border,
    mirrored_at_edge,    ///< The outermost pixel occurs twice
    mirrored_at_center,  ///< It occurs once
  };

  using Visitor = FunctionRef<void(Index pixel, double weight)>;

  Shape sizes;  ///< Of the spatial axes
  Filter filter = Filter::linear;
  Outside outside = Outside::zeros;

  /// Visits each pixel by its flat index. `point` has a coordinate for each axis; throws if one is
  /// NaN.
  void visit(const double* point, Visitor visitor) const;

  /// Adds `scale` times the first `count` channels at `point` to `out`. The image has its
  /// `channels` last.
  template <class T>
  void add(const double* point, double scale, const T* image, Index channels, Index count,
           T* out) const {
    visit(point, [=](Index pixel, double weight) {
      const T factor = static_cast<T>(scale * weight);
      for (Index c = 0; c < count; ++c) out[c] += factor * image[pixel * channels + c];
    });
  }
};

}  // namespace skerry
