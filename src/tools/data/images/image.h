#pragma once

#include "core/base/shape.h"
#include "core/platform/files/blob.h"

namespace skerry {

/// 268 megapixels: more than any camera takes.
inline constexpr Index max_image_pixels = Index{1} << 28;

struct ImageSize {
  Index height = 0;
  Index width = 0;

  bool operator==(const ImageSize&) const = default;
};

/// Pixels of 8 bits, row by row: gray, or red, green and blue side by side. Copies share them.
struct Image {
  Tensor pixels;        ///< uint8 [height, width, channels]
  int orientation = 0;  ///< The EXIF tag that was undone to make it upright, from 2 to 8; or 0

  /// Not initialised. Throws if it would be empty or pass the limit.
  static Image make(Index height, Index width, Index channels);

  Index height() const { return pixels.shape()[0]; }
  Index width() const { return pixels.shape()[1]; }
  Index channels() const { return pixels.shape()[2]; }
  ImageSize size() const { return {height(), width()}; }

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
  ImageSize size;
  int orientation = 0;
};

ImageHeader read_image_header(ByteSpan bytes);
ImageHeader read_jpeg_header(ByteSpan bytes);

Image decode_jpeg(ByteSpan bytes);
Image decode_png(ByteSpan bytes);
Image decode_bmp(ByteSpan bytes);

/// As Pillow's `convert("L")`.
Image to_gray(const Image& image);

/// The orientation tag of an EXIF block, or of XMP text. 0 if it is missing or damaged.
int exif_orientation(ByteSpan exif);
int xmp_orientation(std::string_view xmp);

/// Undoes an orientation from 2 to 8. Any other leaves the image as it is.
Image upright(const Image& image, int orientation);

/// An image with the numbers that its file stores, such as palette indices, instead of their
/// colours.
struct Mask {
  /// Marks a number as a colour, whose red, green and blue are its three low bytes.
  static constexpr Index colour = 1 << 24;

  /// Upright. Its channels are the bytes of a pixel: 1 or 3, or twice that for 16 bits.
  Image image;
  bool has_palette = false;
  bool is_lossy = false;

  /// The gray value or the palette's index. A colour whose parts are equal is that gray.
  Index at(Index y, Index x) const;
};

Mask decode_mask(ByteSpan bytes);
Mask decode_png_mask(ByteSpan bytes);

}  // namespace skerry
