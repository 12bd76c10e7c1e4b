#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"

namespace skerry {

/// The longest side that an image may be resized or cropped to.
inline constexpr Index max_image_side = 1 << 16;

struct ImageSize {
  Index height = 0;
  Index width = 0;

  bool operator==(const ImageSize&) const = default;
};

/// How pixels become a tensor: resize, crop, reorder, then `(pixel * scale - mean) / deviation`.
/// What is not set follows from the model's input.
struct Preprocess {
  bool imagenet = false;            ///< Supplies ImageNet's usual values for what is not set
  std::optional<ImageSize> resize;  ///< With width 0, `height` is that of the shorter side
  std::optional<ImageSize> crop;    ///< From the centre
  std::optional<double> scale;
  std::vector<double> mean;       ///< One, or one a channel in the model's order
  std::vector<double> deviation;  ///< The same
  bool bgr = false;
  bool standalone = false;  ///< `--preprocess` was given, so the model's metadata does not count

  bool operator==(const Preprocess&) const = default;
  bool empty() const { return *this == Preprocess{.standalone = standalone}; }

  /// Sets the flag `--NAME` from the text that the user gave. Throws if that makes no sense.
  ///   preprocess: imagenet, none | resize, crop: 256, 480x640 | scale: 0.5, 1/255 |
  ///   mean, std: 0.5 or 0.485,0.456,0.406 | bgr: true, false
  void set(std::string_view name, std::string_view text);
};

/// Values as the flags take them.
std::string numbers_text(const std::vector<double>& values);
std::string scale_text(double scale);

using Metadata = std::map<std::string, std::string>;

/// `given`, with what it leaves open taken from a model's metadata.
Preprocess with_metadata(const Preprocess& given, const Metadata& metadata);

/// Records `preprocess` in a model's metadata, in place of any earlier record.
void write_metadata(const Preprocess& preprocess, Metadata& metadata);

}  // namespace skerry
