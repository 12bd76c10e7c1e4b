#pragma once

#include "tools/data/dataset.h"
#include "tools/data/images/mask.h"

namespace skerry {

/// Turns `mask` as its image was turned for its EXIF orientation. Throws if the mask's own
/// orientation is ambiguous.
Image turned_like(const Image& mask, const PictureGeometry& picture);

/// How a model's output map relates to its input: each side is multiplied by `up`, or divided by
/// `down`.
struct MapScale {
  Index up = 1;
  Index down = 1;
  bool rounds_up = true;

  ImageSize operator()(ImageSize input) const;

  /// Finds the scale between two sizes. There is none if, for example, convolutions without padding
  /// cut off a border.
  static std::optional<MapScale> between(ImageSize input, ImageSize output);
};

/// How to resize and crop a mask to the size `map`, so that it stays aligned with its image. Throws
/// if its size makes that ambiguous.
CropWindow follow(ImageSize mask, const PictureGeometry& picture, ImageSize map);

}  // namespace skerry
