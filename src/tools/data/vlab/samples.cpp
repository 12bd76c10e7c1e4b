#include <algorithm>

#include "core/base/convert.h"
#include "tools/data/arrays/array.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/files/data_file.h"
#include "tools/data/images/preprocessor.h"
#include "tools/data/vlab/vlab.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Part = VlabConfig::Part;

/// How the numbers of one sample lie in a file.
struct Layout {
  Shape sample;  ///< As the model takes it
  /// If over 1, a file has the transposed sample, as a matrix of these rows.
  Index stored_rows = 1;
};

/// `declared`, with its open sizes taken from the end of `given`.
Shape filled(Shape declared, std::span<const Index> given) {
  for (std::size_t i = 0; i < declared.size() && given.size() >= declared.size(); ++i) {
    if (declared[i] < 0) declared[i] = given.last(declared.size())[i];
  }
  return declared;
}

/// If `given` is `declared` with its channels at the other end.
std::optional<Layout> transposed_layout(const Shape& declared, std::span<const Index> given) {
  if (declared.size() < 2 || given.size() < declared.size() || given.size() > declared.size() + 1)
    return {};
  const auto stored = given.last(declared.size());
  if (std::ranges::min(stored) < 1) return {};
  // The channels move from the end to the front, or else from the front to the end.
  for (const std::size_t split : {stored.size() - 1, std::size_t{1}}) {
    Shape moved(stored.size());
    std::ranges::rotate_copy(stored, stored.begin() + static_cast<Index>(split), moved.begin());
    if (filled(declared, moved) == moved) return Layout{moved, element_count(stored.first(split))};
  }
  return {};
}

/// The model's sizes count, and the config gives those that it leaves open.
Layout layout_of(const Part& part, const ValueInfo& value, Progress& progress) {
  if (!value.shape || value.shape->empty())
    fail("the artifacts' input '{}' has no batch axis", value.name);
  Shape declared = declared_sizes(value);
  declared.erase(declared.begin());
  // For classes, some configs give the shape of the scores. The file's size is checked later.
  if (part.section == "output" && declared.empty()) return {};

  const std::span<const Index> given = part.shape;
  const Shape shape = filled(declared, given);
  require(std::ranges::all_of(shape, [](Index size) { return size > 0; }),
          "the artifacts take {} for '{}', so the shape of '{}' must give its sizes",
          type_text(value), value.name, part.section);
  const auto fits = [&](std::span<const Index> sizes) {
    return std::ranges::count(sizes, -1) == 0 && element_count(sizes) == element_count(shape);
  };
  const Shape sizes = without_ones(fits(given) || given.empty() ? given : given.subspan(1));
  // Where one side is flat, there is only one way to read the other.
  const Shape wanted = without_ones(shape);
  if (fits(sizes) && (sizes == wanted || sizes.size() <= 1 || wanted.size() <= 1)) return {shape};

  // A map of classes has no channels to move.
  const bool has_channels = part.section == "input" || is_float(value.dtype);
  const auto layout = has_channels ? transposed_layout(declared, given) : std::nullopt;
  require(layout.has_value(),
          "the shape of '{}' is {}, but the artifacts take {} for '{}'; save the samples in that "
          "shape, and give it in the config",
          part.section, part.shape, type_text(value), value.name);
  progress.note(format("the samples of '{}' are transposed from {} to {}", part.section, part.shape,
                       layout->sample));
  return *layout;
}

/// One file.
class Rows {
 public:
  Rows(const fs::path& path, const Part& part, const ValueInfo& value, const Layout& layout)
      : path_(path), dtype_(value.dtype), layout_(layout), array_(open(part, Blob::map(path))) {
    require(is_float(dtype_) || !is_float(part.dtype),
            "the dtype of '{}' is {}, but the artifacts take {} for '{}'; save the files as that",
            part.section, part.dtype, dtype_, value.name);
    require(
        !looks_like_pictures(array_, value),
        "'{}' holds uint8 pixels, but the artifacts take {} for '{}', and do not say how pixels "
        "are scaled; save the files as that, scaled as the model was trained: often divided by 255",
        path_.string(), dtype_, value.name);
  }

  Index size() const { return array_.shape()[0] / element_count(layout_.sample); }
  const fs::path& path() const { return path_; }

  Tensor read(std::span<const Index> samples) const {
    Shape shape = layout_.sample;
    shape.insert(shape.begin(), std::ssize(samples));
    Tensor batch(array_.dtype(), shape);
    const Index each = element_count(layout_.sample);
    for (std::byte* out = batch.bytes(); const Index sample : samples) {
      Tensor row = array_.read(sample * each, {layout_.stored_rows, each / layout_.stored_rows});
      if (layout_.stored_rows > 1) row = transposed(row);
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
          path_.string(), *bad, (first + (bad - labels.begin())) / element_count(layout_.sample),
          classes - 1, array_.dtype());
    }
  }

 private:
  Array open(const Part& part, const Blob& file) const {
    in_file(path_.native(), [&] { reject_placeholder(file.bytes()); });
    require(!is_npy(file.bytes()),
            "'{}' is a .npy file, but a config names files without a header; write it with "
            "tofile(), or give it with --data and --truth",
            path_.string());
    const std::size_t item = size_of(part.dtype);
    const std::size_t each = element_count(layout_.sample) * item;
    require(file.size() > 0 && file.size() % each == 0,
            "'{}' has {} bytes, but a sample of {} {} takes {}; check the dtype of '{}'",
            path_.string(), file.size(), part.dtype, layout_.sample, each, part.section);
    return {{part.dtype, {static_cast<Index>(file.size() / item)}, item}, file};
  }

  fs::path path_;
  DType dtype_;
  Layout layout_;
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
  const Layout x = layout_of(config.input, input, progress);
  const Layout y = layout_of(config.truth, truth, progress);
  const auto open = [&](const fs::path& inputs, const fs::path& labels) {
    return std::make_shared<Pairs>(Rows(inputs, config.input, input, x),
                                   Rows(labels, config.truth, truth, y), classes);
  };
  VlabSamples samples = {open(config.input.train, config.truth.train)};
  if (!config.input.test.empty()) samples.test = open(config.input.test, config.truth.test);
  if (config.input.dtype != input.dtype) {
    progress.note(
        format("the inputs are converted from {} to {}", config.input.dtype, input.dtype));
  }
  return samples;
}

}  // namespace skerry
