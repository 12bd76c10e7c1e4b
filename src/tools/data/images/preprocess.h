#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/data/images/image.h"
#include "tools/options/schema.h"

namespace skerry {

/// The longest side that an image may be resized or cropped to.
inline constexpr Index max_image_side = 1 << 16;

/// An image is resized, and then a window is cut out of it.
struct CropWindow {
  ImageSize resized;
  ImageSize kept;
  Index top = 0;  ///< Of the window. Negative where it reaches beyond the picture
  Index left = 0;

  bool keeps_all() const { return kept == resized; }
};

/// Pillow's filters, in the order of its numbers for them.
enum class Resample { nearest, lanczos, bilinear, bicubic };

/// How pixels become a tensor: resize, crop, reorder, then `(pixel * scale - mean) / deviation`.
/// Sizes that are not set follow from the model's input.
struct Preprocess {
  bool imagenet = false;            ///< Supplies ImageNet's usual values for what is not set
  std::optional<ImageSize> resize;  ///< With width 0, `height` is that of the shorter side
  std::optional<ImageSize> crop;    ///< From the centre
  std::optional<double> scale;
  std::vector<double> mean;       ///< One, or one a channel in the model's order
  std::vector<double> deviation;  ///< The same
  bool bgr = false;
  bool standalone = false;  ///< `--preprocess` was given, so the model's metadata does not count
  bool letterbox = false;   ///< Fits the whole picture into the size, and pads it

  // No flag sets these three. They come from a Hugging Face config, or from metadata.
  Resample resample = Resample::bilinear;
  bool crop_rounds_down = false;  ///< Half of an odd margin; torchvision rounds it to even
  std::optional<Index> longest;   ///< Caps the longer side where `resize` gives the shorter

  bool operator==(const Preprocess&) const = default;
  bool empty() const { return *this == Preprocess{.standalone = standalone}; }

  /// A mean or a deviation alone implies a scale of 1/255.
  bool has_scaling() const { return imagenet || scale || !mean.empty() || !deviation.empty(); }

  /// Sets an option of `add_pixel_options` from text, such as ("crop", "224"), or throws.
  void set(std::string_view name, std::string_view text);

  /// Takes each value that `other` has set.
  void override_with(const Preprocess& other);
};

/// Declares the options for pixels, in a group of their own. A model's metadata has the same names.
void add_pixel_options(Schema& schema, Preprocess& preprocess);

/// The scale that gives pixels from 0 to 1.
inline constexpr double to_unit_range = 1.0 / 255;

/// How pixels are scaled if neither the flags nor the model's metadata say.
struct ScalingFallback {
  /// What to make of an array of bytes that looks like pictures.
  enum class Bytes { refuse, pixels, numbers };

  std::filesystem::path config;  ///< The model's `preprocessor_config.json`, if it has one
  bool unit = false;             ///< Without that, pixels go from 0 to 1
  Bytes bytes = Bytes::refuse;
};

/// Thrown where pixels are to be fed as floats, and nothing says how they are scaled.
class UnknownScaling : public Error {
 public:
  using Error::Error;
};

/// Values as the flags take them.
std::string_view name_of(Resample resample);
std::string numbers_text(const std::vector<double>& values);
std::string scale_text(double scale);

using Metadata = std::map<std::string, std::string>;

/// Whether it has any entry about pixels.
bool mentions_pixels(const Metadata& metadata);

/// `given`, with what it leaves open taken from a model's metadata.
Preprocess with_metadata(const Preprocess& given, const Metadata& metadata);

/// Records `preprocess` in a model's metadata, in place of any earlier record.
void write_metadata(const Preprocess& preprocess, Metadata& metadata);

}  // namespace skerry
