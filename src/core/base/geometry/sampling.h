#pragma once

// Where each position of a resized axis takes its value from, as ONNX's Resize defines it.

#include "core/base/shape.h"

namespace skerry {

/// One axis of a resize. Its scale is `stretched / original`, kept apart so that ties are exact.
struct ResizedAxis {
  Index from;
  Index to;
  double stretched = 1;
  double original = 1;
  double crop_start = 0;
  double crop_end = 1;

  double scale() const { return stretched / original; }

  bool changes() const {
    return from != to || stretched != original || crop_start != 0 || crop_end != 1;
  }
};

/// How to sample. Its functions need an axis that is empty on neither side.
struct Sampling {
  enum class Filter { nearest, linear, cubic };
  enum class Rounding { prefer_floor, prefer_ceil, floor, ceil };
  enum class Transform {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    half_pixel_for_nearest,
    crop,
  };

  /// A source that stands for the extrapolation value.
  static constexpr Index outside = -1;

  Filter filter;
  Transform transform;
  Rounding rounding;
  double cubic_a;
  bool antialias;
  bool exclude_outside;

  /// The input position that is nearest to an output position, or `outside`.
  Index nearest(const ResizedAxis& axis, Index position) const;

  /// How many input positions each output position blends.
  Index taps(const ResizedAxis& axis) const;

  /// Writes `taps(axis)` of each. The first source may be `outside`, which voids the rest.
  template <class T>
  void weigh(const ResizedAxis& axis, Index position, Index* sources, T* weights) const;
};

}  // namespace skerry
