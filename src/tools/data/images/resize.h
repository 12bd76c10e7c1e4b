#pragma once

#include "tools/data/images/preprocess.h"

namespace skerry {

/// The size that torchvision's `Resize` gives `size` for a shorter side of `side`. If the longer
/// side would pass `longest`, both shrink until it does not.
ImageSize with_shorter_side(ImageSize size, Index side, std::optional<Index> longest = {});

/// The largest size with the proportions of `size` that fits into `box`.
ImageSize fitted_into(ImageSize size, ImageSize box);

/// A window of `kept` in the middle of `resized`. Half of an odd margin is rounded down if asked,
/// and else as torchvision's `CenterCrop` does.
CropWindow centred(ImageSize resized, ImageSize kept, bool rounds_down);

/// For each of `to` positions, which of `from` Pillow's nearest-neighbour filter takes.
std::vector<Index> nearest_positions(Index from, Index to);

/// Resizes as Pillow does, and cuts out the window, with the gray `fill` beyond the picture's
/// edges. Only the pixels that are kept are computed.
Image resize_and_crop(const Image& image, const CropWindow& window, Resample resample,
                      std::uint8_t fill = 0);

}  // namespace skerry
