// The samples that calibrate and judge a quantized model, and their truth.

#include <algorithm>

#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/runtime/inputs.h"
#include "quantize/stratified_pick.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/eval/scored_truth.h"
#include "tools/commands/quantize/command.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/truth/truth.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// Marks the state inputs as optional, so that they need no samples. Throws if `state` names an
/// input or an output that the model lacks.
ModelInfo with_optional_state(ModelInfo model, const StateLinks& state) {
  for (const auto& [input, output] : state) {
    output_index(model, output);
    model.inputs[input_index(model, input)].optional = true;
  }
  return model;
}

/// Runs the model on `frames` in order, and returns each frame together with the state that it was
/// run with. The state starts as the one given with the first frame, or as zeros.
std::unique_ptr<Dataset> with_carried_state(const Model& model, const Dataset& frames,
                                            const QuantizeOptions& options, Progress& progress) {
  require(
      frames.fixed_batch_size() <= 1,
      "--state follows one stream, but the model takes {} samples at a time; export it for one, "
      "or give the states as samples",
      frames.fixed_batch_size());
  const Engine engine(model, {.threads = options.threads, .device = options.settings.device});
  const std::vector<InputShape> shapes = assume_shapes(model.info.inputs, options.data.shapes);
  Tensors outputs;
  Index frame = 0;
  const auto next = [&](const ModelInfo& info) -> std::optional<Tensors> {
    progress.update("Carrying the state", frame, frames.size());
    if (frame == frames.size()) return std::nullopt;
    Tensors inputs = frames.read_range(frame++, 1);
    for (const auto& [input, output] : options.state) {
      const std::size_t i = input_index(info, input);
      if (!outputs.empty()) inputs[i] = outputs[output_index(info, output)];
      if (inputs[i].has_value()) continue;
      inputs[i] = Tensor::zeros(info.inputs[i].dtype, declared_sizes(shapes[i].value));
    }
    outputs = engine.run(inputs);
    return inputs;
  };
  try {
    return spool_feeds(next, model.info, scratch_folder(options.output), false);
  } catch (const Error& error) {
    fail("cannot feed back the outputs that --state names: {}", error.what());
  }
}

/// Some samples of a data set. Reading one that holds NaN throws, with the sample's name.
class Selection final : public BatchSource {
 public:
  Selection(const Dataset& data, ModelInfo model, Ints originals)
      : data_(data), model_(std::move(model)), originals_(std::move(originals)) {}

  Index size() const override { return std::ssize(originals_); }
  Index fixed_batch_size() const override { return data_.fixed_batch_size(); }

  Tensors read(std::span<const Index> samples) const override {
    const Ints chosen = mapped(samples, [&](Index sample) { return originals_[sample]; });
    Tensors tensors = data_.read(chosen);
    const Index count = std::max(std::ssize(chosen), fixed_batch_size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const std::optional<Index> row = first_with_nan(tensors[i], count);
      if (!row) continue;
      fail("the sample '{}' holds NaN in the input '{}'; mend it or leave it out",
           printable(data_.name(chosen[std::min(*row, std::ssize(chosen) - 1)])),
           model_.inputs[i].name);
    }
    return tensors;
  }

 private:
  const Dataset& data_;
  ModelInfo model_;
  Ints originals_;
};

/// Whether the inputs' first axis is open and counts samples, not time. Cutting along it keeps a
/// large array from being run at once.
bool has_open_batch(const Model& model) {
  const bool recurs = is_recurrent(model);
  const auto is_setting = [](const ValueInfo& input) {
    return input.shape &&
           (input.shape->empty() || (input.shape->size() == 1 && input.shape->front().size == 1));
  };
  if (std::ranges::all_of(model.info.inputs, is_setting)) return false;
  return std::ranges::all_of(model.info.inputs, [&](const ValueInfo& input) {
    // A setting, such as a gain, goes whole to every sample.
    if (is_setting(input)) return true;
    if (!input.shape || input.shape->size() < 2 || input.shape->front().size >= 0) return false;
    const std::string name = lowercase(input.shape->front().name);
    const auto mentions = [&](std::string_view word) { return name.find(word) != name.npos; };
    if (mentions("batch") || name == "n" || input.shape->size() > 3) return true;
    return !recurs && name != "t" &&
           std::ranges::none_of(std::array{"seq", "time", "len", "frame", "node"}, mentions);
  });
}

/// The number of scores, if the model declares it. Else 0.
Index declared_classes(const ModelInfo& model) {
  if (model.outputs.empty()) return 0;
  const auto& shape = model.outputs[0].shape;
  return shape && shape->size() == 2 ? std::max<Index>(shape->back().size, 0) : 0;
}

/// Those of its metadata, if they fit its scores.
Labels stored_labels(const ModelInfo& model) {
  const Labels labels = labels_in(model.metadata);
  return labels.size() == declared_classes(model) ? labels : Labels();
}

bool names_class_folders(const Labels& labels, const Dataset& data) {
  for (Index i = 0; i < data.size(); ++i) {
    if (!labels.find(data.class_folder(i))) return false;
  }
  return true;
}

/// Empty unless the model's first output has a class for each place. `data` must outlive the
/// result, which measures on its `samples`.
std::function<double(const Model&)> map_accuracy_for(const Model& model, EvalOptions options,
                                                     const Dataset& data, const Ints& samples,
                                                     const Labels& labels) {
  const auto& shape = model.info.outputs.at(0).shape;
  if (shape && shape->size() == 2 && !options.class_axis) return {};
  const Batch first = run_sample(Engine(model, options.engine()), data, 0);
  // A row of scores still has its `--class-axis` checked.
  if (!is_map(first, 0) && !options.class_axis) return {};
  options.score_output = model.info.outputs[0].name;
  const ScoredTruth truth(options, model.info, data, labels, first);
  if (!is_map(first, 0)) return {};
  return [truth, samples, &data, settings = options.engine()](const Model& measured) {
    const Engine engine(measured, settings);
    Index places = 0;
    Index right = 0;
    const auto count = [&](std::span<const double> scores, Index wanted) {
      ++places;
      right += can_rank(scores) && top_class(scores) == wanted;
    };
    for (const Index sample : samples) {
      check_interrupt();
      truth.for_each_answer(run_sample(engine, data, sample), 0, count);
    }
    return ratio(right, places);
  };
}

}  // namespace

SampleSet open_samples(const Model& model, const QuantizeOptions& options, Progress& progress) {
  require(!options.feeds || options.labels.empty() || !options.truth.empty(),
          "labels name the classes of a truth, so give that too");
  require(!options.feeds || options.data.preprocess.empty(),
          "the options for pixels would do nothing, since feeds go to the model as they are; leave "
          "them out, or give the samples as image files or as one uint8 array");
  const ModelInfo info = with_optional_state(model.info, options.state);
  const bool has_state = !options.state.empty();

  // Class folders count as a truth only if an option suggests that their names are classes.
  const bool has_truth = !options.truth.empty() || !options.labels.empty() ||
                         (options.settings.max_accuracy_loss && !options.feeds);
  require(has_truth || !options.settings.max_accuracy_loss,
          "a largest loss of accuracy needs the samples' classes; give a truth");
  ModelOptions files = options;
  files.data.first_axis_is_samples = has_truth || has_state || has_open_batch(model);
  SampleSet set;
  set.data = options.feeds ? spool_feeds(options.feeds, info, scratch_folder(options.output),
                                         files.data.first_axis_is_samples && !has_state)
                           : open_inputs(files, info, progress);
  if (has_state) set.with_state = with_carried_state(model, *set.data, options, progress);
  const Dataset& data = *set.data;
  const Dataset& fed = has_state ? *set.with_state : data;
  const Index count = std::min(data.size(), options.max_samples.value_or(data.size()));
  if (count < data.size())
    progress.note(format("using {} of {} samples, spread evenly", count, data.size()));
  Ints chosen(count);
  for (Index i = 0; i < count; ++i)
    chosen[i] = quantization::stratified_pick(i, count, data.size());
  set.chosen = std::make_unique<Selection>(fed, info, chosen);

  const Labels labels = options.labels.empty() ? stored_labels(info) : read_labels(options.labels);
  require(has_truth || !options.class_axis, "--class-axis is for a truth, so give that too");
  if (has_truth)
    set.map_accuracy =
        map_accuracy_for(model, {options, options.truth, options.labels}, fed, chosen, labels);
  require(!set.map_accuracy || !options.settings.max_accuracy_loss,
          "a largest loss of accuracy needs one class a sample, but this truth has one for each "
          "place; leave that goal out");
  if (!set.map_accuracy && (has_truth || names_class_folders(labels, data))) {
    const Ints all = read_truth(options.truth, data, labels, declared_classes(info));
    set.truth = mapped(chosen, [&](Index sample) { return all[sample]; });
  }
  return set;
}

}  // namespace skerry
