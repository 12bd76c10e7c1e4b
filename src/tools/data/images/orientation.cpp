#include <algorithm>

#include "tools/data/images/image.h"

namespace skerry {

int exif_orientation(ByteSpan exif) {
  constexpr std::uint32_t orientation_tag = 0x112;
  constexpr std::uint32_t long_type = 4;
  const bool big_endian = as_text(exif).starts_with("MM");
  if (!big_endian && !as_text(exif).starts_with("II")) return 0;
  const auto number = [&](std::size_t at, std::size_t size) {
    return at + size <= exif.size() ? read_unsigned(exif.subspan(at, size), big_endian) : 0;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != orientation_tag) continue;
    return static_cast<int>(number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2));
  }
  return 0;
}

int xmp_orientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const std::size_t at = xmp.find(key);
    if (at != std::string_view::npos && at + key.size() < xmp.size()) {
      return xmp[at + key.size()] - '0';
    }
  }
  return 0;
}

Image upright(const Image& image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const Index height = image.height();
  const Index width = image.width();
  const Index channels = image.channels();
  Image result = Image::make(transposed ? width : height, transposed ? height : width, channels);
  result.orientation = orientation;

  const std::uint8_t* corner =
      image.row(from_bottom ? height - 1 : 0) + (from_right ? (width - 1) * channels : 0);
  Index across = from_right ? -channels : channels;
  Index down = (from_bottom ? -width : width) * channels;
  if (transposed) std::swap(across, down);
  std::uint8_t* out = result.row(0);
  for (Index y = 0; y < result.height(); ++y) {
    for (Index x = 0, end = result.width(); x < end; ++x) {
      out = std::copy_n(corner + y * down + x * across, channels, out);
    }
  }
  return result;
}

}  // namespace skerry
