#pragma once

#include "tools/data/dataset.h"
#include "tools/data/images/mask.h"

namespace skerry {

/// `mask`, turned as its picture was. Throws if it cannot be told which way up it is.
Image turned_like(const Image& mask, const PictureGeometry& picture);

/// How a model's output map relates to its input: each side is multiplied by `up`, or divided by
/// `down`.
struct MapScale {
  Index up = 1;
  Index down = 1;
  bool rounds_up = true;

  ImageSize operator()(ImageSize input) const;

  /// Absent if there is none, as when convolutions without padding cut off a border.
  static std::optional<MapScale> between(ImageSize input, ImageSize output);
};

/// Where the pixels of a mask go in a map of size `map`, so that they stay on those of its
/// picture. Throws if its size leaves that in doubt.
Placement follow(ImageSize mask, const PictureGeometry& picture, ImageSize map);

}  // namespace skerry
