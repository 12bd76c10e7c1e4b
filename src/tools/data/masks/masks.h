#pragma once

// Masks as the truth: their files, what their numbers mean, and how each follows its image.

#include "tools/data/arrays/array.h"
#include "tools/data/dataset.h"
#include "tools/data/files/listing.h"

namespace skerry {

/// Turns `mask` as its image was turned for its EXIF orientation. Throws if the mask's own
/// orientation is ambiguous.
Image turned_like(const Image& mask, const PictureGeometry& picture);

/// How a model's output map relates to its input: each side is multiplied by `up`, or divided by
/// `down`.
struct MapScale {
  Index up = 1;
  Index down = 1;
  bool rounds_up = true;

  ImageSize operator()(ImageSize input) const;

  /// Finds the scale between two sizes. There is none if, for example, convolutions without padding
  /// cut off a border.
  static std::optional<MapScale> between(ImageSize input, ImageSize output);
};

/// How to resize and crop a mask to the size `map`, so that it stays aligned with its image. Throws
/// if its size makes that ambiguous.
CropWindow follow(ImageSize mask, const PictureGeometry& picture, ImageSize map);

/// The masks of a truth: image files, or the images in an IDX file. Integer arrays count too if
/// they have the size of input images that get resized or cropped, because they must then be
/// treated alike.
class MaskFiles {
 public:
  /// Empty if `path` holds anything else.
  MaskFiles(const DataPath& path, const Dataset& data);

  Index size() const { return stack_ ? stack_->shape()[0] : std::ssize(sources_); }
  bool empty() const { return size() == 0; }
  const std::string& file(Index sample) const { return sources_[stack_ ? 0 : sample].path; }
  std::string name(Index sample) const;

  Mask read(Index sample) const;

  /// Reads a mask as an ordinary image, with its colours.
  Image read_picture(Index sample) const;

  /// Whether the first has a colour that is no gray and no entry of a palette.
  bool starts_in_colour() const;

 private:
  std::vector<SampleSource> sources_;
  bool are_arrays_ = false;
  std::optional<Array> stack_;  ///< Set if one file holds all masks
};

/// What the numbers in a set of masks mean. One file is not enough to tell: 255 is the foreground
/// if the set has only 0 and 255, a class out of range if it also has 1, and white in a photograph.
enum class MaskMeaning {
  classes,          ///< Each number is a class
  black_and_white,  ///< Black is class 0, and white is class 1
  flat_colours,     ///< A few colours or grays, which may stand for classes or for themselves
  pictures,         ///< Shades from 0 to 255
};

struct MaskSurvey {
  MaskMeaning meaning = MaskMeaning::classes;
  bool is_blank = false;  ///< Every pixel of every mask has the same number
};

/// Reads all masks, but stops once they turn out to be photographs. Throws if they are not classes
/// and `allows_shades` is false, or if a class is not below `classes`. That is 0 if the number is
/// unknown.
MaskSurvey survey_masks(const MaskFiles& files, Index classes, bool allows_shades);

/// Whether a truth of that type has a map for each sample, with or without channels.
bool takes_masks(const ValueInfo& truth);

/// The channel axis, 0 or 2, of a three-axis output for the first sample of `data`. Absent if the
/// sizes leave it open.
std::optional<int> channel_axis(const Shape& sample, const Dataset& data);

/// Masks as the truth for a data set. Each is resized and cropped like its image. An integer truth
/// gets class numbers. A float truth gets 0 and 1 for two classes in one channel, one-hot channels
/// for more classes, or else shades from 0 to 1.
class MaskSet final : public Dataset {
 public:
  /// `truth` must pass `takes_masks`. `example` is the shape of the first sample's truth, or empty
  /// if only `truth` tells. `classes` is the number that an integer truth has, or 0 if unknown.
  /// Throws if the masks do not fit.
  MaskSet(MaskFiles files, const Dataset& data, const ValueInfo& truth, Shape example,
          Index classes);

  const MaskSurvey& survey() const { return survey_; }
  Index channels() const { return channels_; }

  Index size() const override { return files_.size(); }
  Index fixed_batch_size() const override { return sizes_vary_ ? 1 : 0; }
  Tensors read(std::span<const Index> samples) const override;
  std::string name(Index sample) const override { return files_.name(sample); }
  std::filesystem::path file(Index sample) const override { return files_.file(sample); }

 private:
  void find_layout(const Shape& sample, const Dataset& data);
  CropWindow place(Index sample, Image& mask) const;
  Tensor read_classes(Index sample) const;
  Tensor read_shades(Index sample) const;
  Shape shape_of(ImageSize map) const;

  MaskFiles files_;
  std::vector<PictureGeometry> pictures_;  ///< Empty if the samples are arrays
  ImageSize array_size_;                   ///< That of the input, in that case
  DType dtype_;
  std::optional<int> channel_axis_;  ///< Of a sample: 0 or 2
  Index channels_ = 1;
  ImageSize first_map_;  ///< Negative if it is not known
  std::optional<MapScale> scale_;
  bool sizes_vary_ = false;
  MaskSurvey survey_;
};

}  // namespace skerry
