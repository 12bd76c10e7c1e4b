#pragma once

#include "core/base/shape.h"
#include "core/platform/files/blob.h"

namespace skerry {

/// 268 megapixels: more than any camera takes.
inline constexpr Index max_image_pixels = Index{1} << 28;

/// Pixels of 8 bits, row by row: gray, or red, green and blue side by side. Copies share them.
struct Image {
  Tensor pixels;        ///< uint8 [height, width, channels]
  int orientation = 0;  ///< The EXIF tag that was undone to make it upright, from 2 to 8; or 0

  /// Not initialised. Throws if it would be empty or pass the limit.
  static Image make(Index height, Index width, Index channels);

  Index height() const { return pixels.shape()[0]; }
  Index width() const { return pixels.shape()[1]; }
  Index channels() const { return pixels.shape()[2]; }

  const std::uint8_t* row(Index y) const {
    return reinterpret_cast<const std::uint8_t*>(pixels.bytes()) + y * width() * channels();
  }
  std::uint8_t* row(Index y) {
    return reinterpret_cast<std::uint8_t*>(pixels.bytes()) + y * width() * channels();
  }
};

/// Whether `bytes` start as a JPEG, PNG or BMP file does.
bool is_image(ByteSpan bytes);
bool is_jpeg(ByteSpan bytes);
bool is_png(ByteSpan bytes);

/// The upright picture, without any alpha channel. Throws if it is cut off or damaged.
Image decode_image(ByteSpan bytes);

/// The size of the upright picture, and its `Image::orientation`.
struct ImageHeader {
  Index height = 0;
  Index width = 0;
  int orientation = 0;
};

ImageHeader read_image_header(ByteSpan bytes);
ImageHeader read_jpeg_header(ByteSpan bytes);

Image decode_jpeg(ByteSpan bytes);
Image decode_png(ByteSpan bytes);
Image decode_bmp(ByteSpan bytes);

/// As Pillow's `convert("L")`.
Image to_gray(const Image& image);

}  // namespace skerry
