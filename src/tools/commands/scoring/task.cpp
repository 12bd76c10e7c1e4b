#include "tools/commands/scoring/task.h"

#include <algorithm>
#include <set>

#include "core/base/convert.h"
#include "core/base/text.h"
#include "tools/data/files/data_file.h"
#include "tools/data/files/listing.h"
#include "tools/data/truth/truth.h"

namespace skerry {
namespace {

/// The name of the sample that an element of `batch` belongs to.
std::string name_at(Index element, const Tensor& batch, const Dataset& truth,
                    std::span<const Index> samples) {
  return printable(truth.name(samples[element * std::ssize(samples) / batch.size()]));
}

class Samples final : public BatchSource {
 public:
  Samples(std::shared_ptr<const Dataset> data, Truth truth, bool are_fractions, Index fixed)
      : data_(std::move(data)),
        truth_(std::move(truth)),
        are_fractions_(are_fractions),
        fixed_(fixed) {}

  Index size() const override { return data_->size(); }
  Index fixed_batch_size() const override { return fixed_; }

  Tensors read(std::span<const Index> samples) const override {
    Tensors tensors = data_->read(samples);
    tensors.push_back(truth_.arrays ? read_arrays(samples) : read_classes(samples));
    return tensors;
  }

 private:
  Tensor read_classes(std::span<const Index> samples) const {
    Tensor classes(DType::i64, {std::ssize(samples)});
    visit_among<std::uint8_t, std::int32_t>(truth_.classes.dtype(), [&]<class T>(T) {
      const std::span<const T> all = truth_.classes.values<T>();
      std::ranges::transform(samples, classes.values<Index>().begin(),
                             [&](Index i) { return all[i]; });
    });
    return classes;
  }

  Tensor read_arrays(std::span<const Index> samples) const {
    const Tensor batch = truth_.arrays->read(samples)[0];
    if (!are_fractions_) {
      if (truth_.map_classes > 0) check_classes(batch, truth_.map_classes, *truth_.arrays, samples);
      return batch;
    }
    const std::span<const float> x = batch.values<float>();
    const auto bad = std::ranges::find_if(x, [](float v) { return !(v >= 0 && v <= 1); });
    if (bad == x.end()) return batch;
    fail(
        "the loss bce needs a truth from 0 to 1, but '{}' holds {:g}; scale it, or give --loss mse",
        name_at(bad - x.begin(), batch, *truth_.arrays, samples), *bad);
  }

  std::shared_ptr<const Dataset> data_;
  Truth truth_;
  bool are_fractions_;
  Index fixed_;
};

/// The names of its files, without the start and the end that all share, such as "_mask.png".
Strings distinct_parts(const Dataset& files) {
  Strings names;
  for (Index i = 0; i < files.size(); ++i) names.push_back(files.file(i).stem());
  for (int end = 0; end < 2; ++end) {
    std::size_t shared = names[0].size();
    for (const std::string& name : names)
      shared =
          std::min<std::size_t>(shared, std::ranges::mismatch(name, names[0]).in1 - name.begin());
    for (std::string& name : names) std::ranges::reverse(name.erase(0, shared));
  }
  return names;
}

/// Files pair up by position. Throws if their names say otherwise.
void check_pairs(const Dataset& data, const Dataset& truth) {
  if (truth.file(0) == truth.file(truth.size() - 1)) return;
  const Strings ours = distinct_parts(data);
  const Strings theirs = distinct_parts(truth);
  const bool are_alike =
      std::multiset(ours.begin(), ours.end()) == std::multiset(theirs.begin(), theirs.end());
  std::set<std::filesystem::path> stems;
  for (Index i = 0; i < data.size(); ++i) stems.insert(data.file(i).stem());
  for (Index i = 0; i < data.size(); ++i) {
    const std::filesystem::path stem = truth.file(i).stem();
    require(stem == data.file(i).stem() ||
                !(stems.contains(stem) || (are_alike && ours[i] != theirs[i])),
            "'{}' would be the truth of '{}', though it has the name of another sample; give each "
            "sample a truth of its name",
            printable(truth.name(i)), printable(data.name(i)));
  }
}

/// The input name under which to open the truth. In a .npz archive, that name selects the array.
std::string array_name(const DataPath& path) {
  Strings notes;
  const SampleSource first = list_sources(path, notes)[0];
  if (first.is_chosen || kind_by_name(first.path) != FileKind::npz) return "truth";
  const Blob file = Blob::map(first.path);
  return in_file(first.path, [&] { return truth_key(npz_keys(file)); });
}

std::shared_ptr<const Dataset> open_arrays(const DataPath& path, ValueInfo truth,
                                           const Dataset& data) {
  require(!path.empty(), "there is no truth; give --truth");
  truth.name = array_name(path);
  // If the input images are scaled, a uint8 truth is unlikely to be meant as 0 to 255.
  using Bytes = ScalingFallback::Bytes;
  const Bytes bytes = data.preprocess() != nullptr ? Bytes::refuse : Bytes::numbers;
  std::shared_ptr<const Dataset> arrays;
  try {
    arrays =
        open_dataset({{path.text, path.array, truth.name}}, {.inputs = {truth}},
                     {.first_axis_is_samples = true, .fallback = {.unit = true, .bytes = bytes}});
  } catch (const UnknownScaling&) {
    fail(
        "'{}' holds uint8 pixels, whose scaling is not known; save them as float32, with the "
        "values that the model is to give",
        path.text);
  }
  require(arrays->size() == data.size(), "'{}' has the truth of {} samples, but the data has {}",
          path.text, arrays->size(), data.size());
  return arrays;
}

}  // namespace

Truth open_truth(const LearningTask& task, const DataPath& path, const Dataset& data) {
  Truth truth;
  if (!task.objective.class_axis || !task.objective.form.is_row()) {
    truth.arrays = open_masks(task, path, data);
    if (!truth.arrays) truth.arrays = open_arrays(path, task.objective.truth, data);
    check_pairs(data, *truth.arrays);
    if (task.objective.class_axis)
      truth.map_classes = task.objective.form.sample[*task.objective.class_axis];
    return truth;
  }
  const Ints classes = read_truth(path, data, task.labels, task.classes);
  const Index highest = std::ranges::max(classes);
  require(highest < max_classes, "'{}' holds the class {}, which is too high", path.text, highest);
  const Tensor wide = Tensor::view(DType::i64, {std::ssize(classes)}, classes.data());
  truth.classes = converted(wide, highest < 256 ? DType::u8 : DType::i32);
  return truth;
}

std::shared_ptr<const BatchSource> with_truth(std::shared_ptr<const Dataset> data, Truth truth,
                                              training::Loss loss, Index fixed_batch_size) {
  if (truth.arrays) check_arrays_line_up(*truth.arrays, *data);
  const Index fixed = std::max({fixed_batch_size, data->fixed_batch_size(),
                                truth.arrays ? truth.arrays->fixed_batch_size() : 0});
  return std::make_shared<Samples>(std::move(data), std::move(truth), loss == training::Loss::bce,
                                   fixed);
}

void check_classes(const Tensor& maps, Index classes, const Dataset& truth,
                   std::span<const Index> samples) {
  const std::span<const Index> x = maps.values<Index>();
  const auto bad = std::ranges::find_if(x, [&](Index v) { return v < 0 || v >= classes; });
  if (bad == x.end()) return;
  fail("'{}' holds the class {}, but the model's go from 0 to {}; give every place one of those",
       name_at(bad - x.begin(), maps, truth, samples), *bad, classes - 1);
}

}  // namespace skerry
