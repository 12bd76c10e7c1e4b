#include "tools/data/masks/masks.h"

#include <algorithm>
#include <cmath>

namespace skerry {
namespace {

/// To within the rounding of a side.
bool is_proportional(ImageSize a, ImageSize b) {
  return std::abs(a.height * b.width - a.width * b.height) <
         std::max({a.height, a.width, b.height, b.width});
}

}  // namespace

Image turned_like(const Image& mask, const PictureGeometry& picture) {
  if (picture.orientation == 0 || mask.orientation != 0) return mask;
  const ImageSize size = mask.size();
  const ImageSize on_its_side = {picture.size.width, picture.size.height};
  if (picture.orientation >= 5 && on_its_side != picture.size) {
    const bool may_be_upright = size != on_its_side && is_proportional(size, picture.size);
    const bool may_be_as_stored = size != picture.size && is_proportional(size, on_its_side);
    if (may_be_upright != may_be_as_stored)
      return may_be_upright ? mask : upright(mask, picture.orientation);
  }
  fail(
      "its picture is turned by an EXIF orientation, and it may have been drawn on the turned "
      "picture or on the stored one; save the picture without that tag, the way up that the mask "
      "is");
}

ImageSize MapScale::operator()(ImageSize input) const {
  const auto scaled = [&](Index side) {
    return rounds_up ? divide_up(side * up, down) : side * up / down;
  };
  return {scaled(input.height), scaled(input.width)};
}

std::optional<MapScale> MapScale::between(ImageSize input, ImageSize output) {
  constexpr Index largest_factor = 64;
  for (Index factor = 1; factor <= largest_factor; ++factor) {
    for (const MapScale scale :
         {MapScale{factor, 1}, MapScale{1, factor}, MapScale{1, factor, false}}) {
      if (scale(input) == output) return scale;
    }
  }
  return {};
}

CropWindow follow(ImageSize mask, const PictureGeometry& picture, ImageSize map) {
  const auto& [resized, kept, top, left] = picture.window;
  const bool covers_input = MapScale::between(kept, map).has_value();
  if (mask == map && (picture.window.keeps_all() || !covers_input)) return {map, map};
  require(covers_input,
          "the model's output of {}x{} is no whole multiple or fraction of its input of {}x{}, so "
          "which part of a picture it covers is not known; give masks of the output's size",
          map.height, map.width, kept.height, kept.width);
  require(mask != map || mask == picture.size,
          "it has the size of the model's output, but its picture is {}x{} and is cropped or "
          "padded, so it may show all of the picture or what the model sees; give masks of their "
          "pictures' size",
          picture.size.height, picture.size.width);
  require(
      is_proportional(mask, picture.size),
      "it is {}x{}, but its picture is {}x{}; give each picture a mask of its own size and name",
      mask.height, mask.width, picture.size.height, picture.size.width);
  const auto scaled = [](Index length, Index to, Index from) -> Index {
    return std::llrint(static_cast<double>(length * to) / static_cast<double>(from));
  };
  return {{std::max<Index>(scaled(resized.height, map.height, kept.height), 1),
           std::max<Index>(scaled(resized.width, map.width, kept.width), 1)},
          map,
          scaled(top, map.height, kept.height),
          scaled(left, map.width, kept.width)};
}

}  // namespace skerry
