#pragma once

#include "tools/data/dataset.h"
#include "tools/data/images/image.h"

namespace skerry {

/// A picture with the numbers that its file stores, and not the colours that they stand for.
struct Mask {
  /// Marks a number as a colour, whose red, green and blue are its three low bytes.
  static constexpr Index colour = 1 << 24;

  /// Upright. Its channels are the bytes of a pixel: 1 or 3, or twice that for 16 bits.
  Image image;
  bool has_palette = false;
  bool is_lossy = false;

  ImageSize size() const { return {image.height(), image.width()}; }

  /// The gray value or the palette's index. A colour whose parts are equal is that gray.
  Index at(Index y, Index x) const;
};

Mask decode_mask(ByteSpan bytes);
Mask decode_png_mask(ByteSpan bytes);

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
