#pragma once

#include "tools/data/images/image.h"

namespace skerry {

/// The orientation tag of an EXIF block, or of XMP text. 0 if it is missing or damaged.
int exif_orientation(ByteSpan exif);
int xmp_orientation(std::string_view xmp);

/// Undoes an orientation from 2 to 8. Any other leaves the image as it is.
Image upright(const Image& image, int orientation);

}  // namespace skerry
