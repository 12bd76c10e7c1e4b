#include "tools/data/images/image.h"

namespace skerry {
namespace {

/// Text may start with "BM" too, but has no header size that fits a byte.
bool is_bmp(ByteSpan bytes) {
  return as_text(bytes).starts_with("BM") && bytes.size() >= 18 &&
         read_unsigned(bytes.subspan(14, 4), false) < 256;
}

}  // namespace

Image Image::make(Index height, Index width, Index channels) {
  require(height > 0 && width > 0, "an image of {}x{} pixels is empty", height, width);
  require(height <= max_image_pixels / width,
          "an image of {}x{} pixels is too large; the limit is {} megapixels", height, width,
          max_image_pixels / 1'000'000);
  return {Tensor(DType::u8, {height, width, channels})};
}

bool is_jpeg(ByteSpan bytes) { return as_text(bytes).starts_with("\xff\xd8\xff"); }
bool is_png(ByteSpan bytes) { return as_text(bytes).starts_with("\x89PNG"); }

bool is_image(ByteSpan bytes) { return is_jpeg(bytes) || is_png(bytes) || is_bmp(bytes); }

Image decode_image(ByteSpan bytes) {
  if (is_jpeg(bytes)) return decode_jpeg(bytes);
  if (is_png(bytes)) return decode_png(bytes);
  require(is_bmp(bytes), "it is not a JPEG, PNG or BMP image; convert it to one of those");
  return decode_bmp(bytes);
}

ImageHeader read_image_header(ByteSpan bytes) {
  if (is_jpeg(bytes)) return read_jpeg_header(bytes);
  // A PNG starts with its size, but may have an orientation anywhere.
  constexpr std::size_t width_at = 16;
  if (is_png(bytes) && bytes.size() >= width_at + 8 &&
      as_text(bytes).find("eXIf") == std::string_view::npos) {
    const Index width = read_unsigned(bytes.subspan(width_at, 4), true);
    const Index height = read_unsigned(bytes.subspan(width_at + 4, 4), true);
    if (height > 0 && width > 0) return {{height, width}};
  }
  const Image image = decode_image(bytes);
  return {image.size(), image.orientation};
}

Image to_gray(const Image& image) {
  if (image.channels() == 1) return image;
  Image gray = Image::make(image.height(), image.width(), 1);
  const std::uint8_t* in = image.row(0);
  for (std::uint8_t& out : gray.pixels.values<std::uint8_t>()) {
    // The weights of ITU-R 601, in 16 bits.
    out = (in[0] * 19595 + in[1] * 38470 + in[2] * 7471 + 0x8000) >> 16;
    in += 3;
  }
  return gray;
}

Index Mask::at(Index y, Index x) const {
  const Index bytes = image.channels();
  const std::uint8_t* pixel = image.row(y) + x * bytes;
  const Index step = bytes % 2 == 0 ? 2 : 1;
  const auto part = [&](Index i) -> Index {
    return step == 1 ? pixel[i] : pixel[2 * i] << 8 | pixel[2 * i + 1];
  };
  if (bytes == step || (part(0) == part(1) && part(0) == part(2))) return part(0);
  return colour | pixel[0] << 16 | pixel[step] << 8 | pixel[2 * step];
}

Mask decode_mask(ByteSpan bytes) {
  if (is_png(bytes)) return decode_png_mask(bytes);
  return {.image = decode_image(bytes), .is_lossy = is_jpeg(bytes)};
}

}  // namespace skerry
