#include "tools/data/images/mask.h"

namespace skerry {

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
