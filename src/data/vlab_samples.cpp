#include "data/vlab_samples.h"

#include <algorithm>

#include "base/convert.h"
#include "data/data_file.h"
#include "formats/array.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Part = VlabConfig::Part;

Shape without_ones(std::span<const Index> sizes) {
  Shape rest(sizes.begin(), sizes.end());
  std::erase(rest, 1);
  return rest;
}

/// That of one sample. The model's sizes count, and the config gives those that it leaves open.
Shape sample_shape(const Part& part, const ValueInfo& value, Progress& progress) {
  if (!value.shape || value.shape->empty())
    fail("the artifacts' input '{}' has no batch axis", value.name);
  Shape shape;
  for (const Dimension& axis : std::span(*value.shape).subspan(1)) shape.push_back(axis.size);
  const std::span<const Index> given = part.shape;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] < 0 && given.size() >= shape.size()) shape[i] = given.last(shape.size())[i];
    require(shape[i] > 0,
            "the artifacts take {} for '{}', so the shape of '{}' must give its sizes",
            type_text(value), value.name, part.section);
  }
  // For classes, some list the shape of the scores. The size of the file will tell.
  if (part.section == "output" && shape.empty()) return shape;

  const auto fits = [&](std::span<const Index> sizes) {
    return std::ranges::count(sizes, -1) == 0 && element_count(sizes) == element_count(shape);
  };
  const Shape sizes = without_ones(fits(given) || given.empty() ? given : given.subspan(1));
  require(fits(sizes), "the shape of '{}' is {}, but the artifacts take {} for '{}'", part.section,
          part.shape, type_text(value), value.name);
  if (sizes.size() > 1 && sizes != without_ones(shape)) {
    progress.warn(
        format("the shape of '{}' is {}, but the model reads the same bytes as {}; if "
               "the channels are last in the files, save them again with the channels "
               "first",
               part.section, part.shape, shape));
  }
  return shape;
}

/// One file.
class Rows {
 public:
  Rows(const fs::path& path, const Part& part, const ValueInfo& value, const Shape& sample)
      : path_(path), dtype_(value.dtype), sample_(sample), array_(open(part, Blob::map(path))) {
    require(is_float(dtype_) || !is_float(part.dtype),
            "the dtype of '{}' is {}, but the artifacts take {} for '{}'; save the files as that",
            part.section, part.dtype, dtype_, value.name);
  }

  Index size() const { return array_.shape()[0] / element_count(sample_); }
  const fs::path& path() const { return path_; }

  Tensor read(std::span<const Index> samples) const {
    Shape shape = sample_;
    shape.insert(shape.begin(), std::ssize(samples));
    Tensor batch(array_.dtype(), shape);
    const Index each = element_count(sample_);
    for (std::byte* out = batch.bytes(); const Index sample : samples) {
      const Tensor row = array_.read(sample * each, {each});
      out = std::copy_n(row.bytes(), row.byte_size(), out);
    }
    return converted(batch, dtype_);
  }

  void check_classes(Index classes) const {
    constexpr Index step = 1 << 16;
    const Index count = array_.shape()[0];
    for (Index first = 0; first < count; first += step) {
      const auto labels = to_ints(array_.read(first, {std::min(step, count - first)}));
      const auto bad = std::ranges::find_if(labels, [&](Index c) { return c < 0 || c >= classes; });
      if (bad == labels.end()) continue;
      fail(
          "'{}' has the label {} for sample {}, but the model has the classes 0 to {}; check "
          "that it holds {}",
          path_.string(), *bad, (first + (bad - labels.begin())) / element_count(sample_),
          classes - 1, array_.dtype());
    }
  }

 private:
  Array open(const Part& part, const Blob& file) const {
    in_file(path_.native(), [&] { reject_placeholder(file.bytes()); });
    require(!as_text(file.bytes()).starts_with("\x93NUMPY"),
            "'{}' is a .npy file, but a config names files without a header; write it with "
            "tofile(), or give it with --data and --truth",
            path_.string());
    const std::size_t item = size_of(part.dtype);
    const std::size_t each = element_count(sample_) * item;
    require(file.size() > 0 && file.size() % each == 0,
            "'{}' has {} bytes, but a sample of {} {} takes {}; check the dtype of '{}'",
            path_.string(), file.size(), part.dtype, sample_, each, part.section);
    return {{part.dtype, {static_cast<Index>(file.size() / item)}, item}, file};
  }

  fs::path path_;
  DType dtype_;
  Shape sample_;
  Array array_;
};

class Pairs final : public BatchSource {
 public:
  Pairs(Rows inputs, Rows truth, Index classes)
      : inputs_(std::move(inputs)), truth_(std::move(truth)) {
    require(inputs_.size() == truth_.size(),
            "'{}' has {} samples, but '{}' has the truth of {}; check their dtypes in the config, "
            "and that classes are numbers and not one-hot rows",
            inputs_.path().string(), inputs_.size(), truth_.path().string(), truth_.size());
    if (classes > 0) truth_.check_classes(classes);
  }

  Index size() const override { return inputs_.size(); }
  Index fixed_batch_size() const override { return 0; }
  Tensors read(std::span<const Index> samples) const override {
    return {inputs_.read(samples), truth_.read(samples)};
  }

 private:
  Rows inputs_;
  Rows truth_;
};

}  // namespace

VlabSamples open_vlab_samples(const VlabConfig& config, const ValueInfo& input,
                              const ValueInfo& truth, Index classes, Progress& progress) {
  const Shape x = sample_shape(config.input, input, progress);
  const Shape y = sample_shape(config.truth, truth, progress);
  const auto open = [&](const fs::path& inputs, const fs::path& labels) {
    return std::make_shared<Pairs>(Rows(inputs, config.input, input, x),
                                   Rows(labels, config.truth, truth, y), classes);
  };
  VlabSamples samples = {open(config.input.train, config.truth.train)};
  if (!config.input.test.empty()) samples.test = open(config.input.test, config.truth.test);
  if (config.input.dtype != input.dtype) {
    progress.note(format("the inputs are converted from {} to {}, and not scaled",
                         config.input.dtype, input.dtype));
  }
  return samples;
}

}  // namespace skerry
