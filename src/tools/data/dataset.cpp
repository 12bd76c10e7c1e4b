#include "tools/data/dataset.h"

#include <algorithm>
#include <deque>

#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/ops/eager.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/files/listing.h"
#include "tools/data/input_samples.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr Index open_size = -1;

/// The size of the first axis that all inputs and outputs share, or 0 if they share none.
Index shared_first_size(const std::vector<ValueInfo>& inputs, const std::vector<ValueInfo>& outputs,
                        bool known_samples) {
  const Index size = inputs.empty() ? 0 : first_size(inputs[0]);
  for (const ValueInfo& input : inputs) {
    const bool has_rows = input.shape && input.shape->size() > 1;
    if (first_size(input) != size || !(has_rows || known_samples)) return 0;
  }
  if (known_samples && size > 0) return size;
  const bool shared = std::ranges::all_of(outputs, [&](const ValueInfo& output) {
    return first_size(output) == size || first_size(output) == open_size;
  });
  return shared ? size : 0;
}

bool names_batch_axis(const ValueInfo& input) {
  const std::string name = lowercase(input.shape->front().name);
  return name.find("batch") != std::string::npos || name == "n" || name == "b" || name == "bs";
}

class FileDataset final : public Dataset {
 public:
  FileDataset(const DataPaths& arguments, const ModelInfo& model, const DataOptions& options) {
    const std::vector<ValueInfo> inputs = with_shapes(model.inputs, options.shapes);
    auto sources = assign_sources(arguments, inputs, notes_);
    Index batch = shared_first_size(inputs, model.outputs, options.first_axis_is_samples);
    const Preprocess steps = with_metadata(options.preprocess, model.metadata);
    const SampleUnit unit = batch != 0 ? SampleUnit::row : SampleUnit::tensor;
    by_input_.resize(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (sources[i].empty()) continue;
      const InputSamples& fed = fed_.emplace_back(inputs[i], std::move(sources[i]), steps,
                                                  options.fallback, unit, notes_);
      by_input_[i] = &fed;
      if (fed.preprocessor() && !pictures_) pictures_ = &fed;
      if (fed.preprocessor() && !fed.preprocessor()->has_batch_axis()) batch = 0;
    }
    split_into_samples(batch, options.first_axis_is_samples);
    count_samples();

    require(
        pictures_ || options.preprocess.empty() || fed_.empty(),
        "the flags for pixels would do nothing to '{}', which is no image and no uint8 array of "
        "images. If it is ready for the model, leave them out; if not, save it as uint8",
        printable(origin(0)));
    for (std::string& note : notes_) note = printable(note);
  }

  Index size() const override { return lead_ ? lead_->size() : 1; }
  Index fixed_batch_size() const override { return batch_size_; }
  std::vector<std::string> notes() const override { return notes_; }

  Tensors read(std::span<const Index> samples) const override {
    require(!samples.empty() && (batch_size_ == 0 || std::ssize(samples) <= batch_size_),
            "cannot make a batch of {} samples for this model", samples.size());
    Tensors tensors;
    for (const InputSamples* fed : by_input_) {
      tensors.push_back(fed ? read_batch(*fed, samples) : Tensor());
    }
    return tensors;
  }

  std::string name(Index sample) const override { return lead_ ? lead_->name(sample) : ""; }
  fs::path file(Index sample) const override { return lead_ ? lead_->source(sample).path : ""; }
  std::string origin(Index sample) const override {
    return lead_ ? lead_->source(sample).name() : "";
  }

  std::string class_folder(Index sample) const override {
    return lead_ ? lead_->source(sample).class_folder : "";
  }

  const Preprocess* preprocess() const override {
    return pictures_ ? &pictures_->preprocessor()->steps() : nullptr;
  }

  std::optional<PictureGeometry> geometry(Index sample) const override {
    return pictures_ ? pictures_->geometry(pictures_->size() == 1 ? 0 : sample) : std::nullopt;
  }

 private:
  /// Decides what a sample is. `batch` is the model's shared first size.
  void split_into_samples(Index batch, bool known_samples) {
    const auto all = [&](auto test) { return std::ranges::all_of(fed_, test); };
    const bool as_is = all(&InputSamples::fits_as_it_is);
    bool by_rows = batch != 0;
    batch_size_ = std::max<Index>(batch, 0);

    if (by_rows && as_is && !known_samples) {
      const Shape* lead = fed_.empty() ? nullptr : fed_[0].only_shape();
      const bool same_rows = all([&](const InputSamples& c) {
        return lead && c.only_shape() && c.only_shape()->front() == lead->front();
      });
      if (all(&InputSamples::in_test_sets) || (lead && (!same_rows || lead->front() == 0))) {
        by_rows = false;
      } else if (batch == open_size &&
                 !all([](const InputSamples& c) { return names_batch_axis(c.input()); })) {
        // The axis may be time, so no file is cut up.
        by_rows = same_rows;
        if (same_rows) batch_size_ = lead->front();
      }
    }
    if (!by_rows) batch_size_ = 1;
    for (InputSamples& fed : fed_) {
      const bool rows = by_rows || (known_samples && first_size(fed.input()) == open_size);
      fed.split_into_samples(rows ? SampleUnit::row : SampleUnit::tensor, notes_);
      if (batch_size_ == 0 && fed.shapes_vary()) batch_size_ = 1;
    }
  }

  /// An input with one sample gives it to every sample of the others.
  void count_samples() {
    for (const InputSamples& fed : fed_) {
      if (!lead_ || (lead_->size() == 1 && fed.size() > 1)) lead_ = &fed;
      require(fed.size() == 1 || fed.size() == lead_->size(),
              "the input '{}' has {} samples, but '{}' has {}; give each the same number, or one",
              lead_->input().name, lead_->size(), fed.input().name, fed.size());
    }
  }

  Tensor read_batch(const InputSamples& fed, std::span<const Index> samples) const {
    Tensors rows;
    for (const Index sample : samples) {
      check_interrupt();
      require(sample >= 0 && sample < size(), "there is no sample {} among {}", sample, size());
      rows.push_back(fed.read(fed.size() == 1 ? 0 : sample));
      if (rows.size() > 1 && (rows[0].rank() == 0 || rows.back().shape() != rows[0].shape())) {
        fail("'{}' gives {} and '{}' gives {}, so they cannot share a batch; give --shape",
             fed.name(samples[0]), rows[0].shape(), fed.name(sample), rows.back().shape());
      }
    }
    while (std::ssize(rows) < batch_size_) rows.push_back(rows.back());
    return rows.size() == 1 ? rows[0] : ops::joined(rows, 0);
  }

  std::deque<InputSamples> fed_;
  std::vector<const InputSamples*> by_input_;  ///< Null for an optional input that is not fed
  const InputSamples* lead_ = nullptr;         ///< The one that names the samples
  const InputSamples* pictures_ = nullptr;     ///< The first that is fed images
  std::vector<std::string> notes_;
  Index batch_size_ = 1;
};

}  // namespace

std::unique_ptr<Dataset> open_dataset(const DataPaths& arguments, const ModelInfo& model,
                                      const DataOptions& options) {
  return std::make_unique<FileDataset>(arguments, model, options);
}

std::vector<ValueInfo> with_shapes(std::vector<ValueInfo> inputs,
                                   const std::map<std::string, Shape>& shapes) {
  for (const auto& [name, shape] : shapes) {
    require(!name.empty() || inputs.size() == 1,
            "--shape needs a name, as in NAME=1x3x224x224: the model's inputs are {}",
            value_list(inputs));
    const auto input =
        name.empty() ? inputs.begin() : std::ranges::find(inputs, name, &ValueInfo::name);
    require(input != inputs.end(), "--shape names the input '{}', but the model's inputs are {}",
            name, value_list(inputs));
    require(fits(shape, *input), "--shape gives {}, but the model's input '{}' is {}", shape,
            input->name, type_text(*input));
    if (!input->shape) input->shape.emplace(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      (*input->shape)[axis].size = shape[axis];
  }
  return inputs;
}

}  // namespace skerry
