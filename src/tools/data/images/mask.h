#pragma once

#include "tools/data/images/image.h"
#include "tools/data/images/preprocess.h"

namespace skerry {

/// An image with the numbers that its file stores, such as palette indices, instead of their
/// colours.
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

}  // namespace skerry
