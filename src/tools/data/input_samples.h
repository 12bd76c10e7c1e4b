#pragma once

#include <mutex>
#include <optional>

#include "tools/data/arrays/array.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/dataset.h"
#include "tools/data/files/listing.h"
#include "tools/data/images/preprocessor.h"

namespace skerry {

/// The samples of one model input, from all of its files.
class InputSamples {
 public:
  /// Reads the header of each array file. `unit` is what a raw file must hold a whole number of.
  InputSamples(ValueInfo input, std::vector<SampleSource> sources, const Preprocess& preprocess,
               const ScalingFallback& fallback, SampleUnit unit, std::vector<std::string>& notes);

  const ValueInfo& input() const { return input_; }
  const std::optional<ImagePreprocessor>& preprocessor() const { return preprocessor_; }
  bool in_test_sets() const { return parts_[0].source.in_test_set; }

  /// Whether every file is an array that the input takes as it is.
  bool fits_as_it_is() const;

  /// The shape of the array, if there is just one.
  const Shape* only_shape() const { return parts_.size() == 1 ? &parts_[0].shape : nullptr; }

  /// Splits the files into samples. Call it before any of the methods below.
  void split_into_samples(SampleUnit unit, std::vector<std::string>& notes);

  Index size() const { return parts_.back().first + parts_.back().split.count; }
  bool shapes_vary() const;
  const SampleSource& source(Index sample) const { return part_of(sample).source; }
  std::string name(Index sample) const;
  Tensor read(Index sample) const;

  /// Absent unless the sample is a picture.
  std::optional<PictureGeometry> geometry(Index sample) const;

 private:
  enum class Content { tensors, image, pixel_rows, pixel_planes };

  struct Part {
    SampleSource source;
    Content content = Content::image;
    bool from_idx = false;
    DType dtype = DType::u8;
    Shape shape;        ///< Of an array in the file
    SampleSplit split;  ///< For pixels, `sample` is the size of one image as it is stored
    Index first = 0;
    /// Kept open if opening it again would be slow or impossible.
    std::shared_ptr<const Array> kept;
  };

  void scan(Part& part);
  void find_pixels(Part& part) const;
  void open_preprocessor(const Part& part, Preprocess preprocess, const ScalingFallback& fallback,
                         std::vector<std::string>& notes);
  Blob image_file(const Part& part) const;
  const Part& part_of(Index sample) const;
  std::shared_ptr<const Array> array_of(const Part& part) const;

  ValueInfo input_;
  SampleUnit raw_unit_;
  std::vector<Part> parts_;
  std::optional<ImagePreprocessor> preprocessor_;
  std::size_t kept_count_ = 0;

  mutable std::mutex mutex_;
  mutable const Part* current_part_ = nullptr;
  mutable std::shared_ptr<const Array> current_;
};

}  // namespace skerry
