#pragma once

#include "tools/data/masks/survey.h"

namespace skerry {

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
