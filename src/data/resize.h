#pragma once

#include "data/image.h"
#include "data/preprocess.h"

namespace skerry {

/// The size that torchvision's `Resize` gives `size` for a shorter side of `side`.
ImageSize with_shorter_side(ImageSize size, Index side);

/// Resizes to `size` as Pillow's bilinear filter does, and cuts out `crop` as torchvision's
/// `CenterCrop` does, black beyond the edges. Only the pixels that are kept are computed.
Image resize_and_crop(const Image& image, ImageSize size, ImageSize crop);

}  // namespace skerry
