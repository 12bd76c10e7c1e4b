#include "tools/commands/quantize/command.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/ops/registry.h"
#include "core/runtime/inputs.h"
#include "quantize/model/selection.h"
#include "quantize/stratified_pick.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/common/command_files.h"
#include "tools/commands/files/output_folder.h"
#include "tools/commands/quantize/carried_state.h"
#include "tools/commands/quantize/unsigned_weights.h"
#include "tools/data/truth/truth.h"

namespace skerry {
namespace {

/// An evenly spread subset of a data set. Reading a sample that holds NaN throws, with the sample's
/// name.
class Selection final : public BatchSource {
 public:
  Selection(const Dataset& data, ModelInfo model, std::optional<Index> most)
      : data_(data),
        model_(std::move(model)),
        size_(std::min(data.size(), most.value_or(data.size()))) {}

  Index size() const override { return size_; }
  Index fixed_batch_size() const override { return data_.fixed_batch_size(); }

  Index original(Index sample) const {
    return quantization::stratified_pick(sample, size_, data_.size());
  }

  Tensors read(std::span<const Index> samples) const override {
    Ints chosen;
    for (const Index sample : samples) chosen.push_back(original(sample));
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
  Index size_;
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

/// Leaves `model` portable, since that decides which nodes there are.
Strings nodes_other_than(const Strings& wanted, Model& model) {
  const quantization::OriginalNames original(model.graph);
  make_portable(model);
  const std::vector<bool> is_wanted =
      quantization::named_nodes(model.graph, original, wanted, quantization::Folded::passed_over);
  Strings others;
  for (const Node& node : model.graph.nodes) {
    if (node.output() != no_value && !is_wanted[node.output()]) others.push_back(node.name);
  }
  return others;
}

quantization::QuantizerConfig settings_of(const QuantizeOptions& options, bool has_truth,
                                          Progress& progress) {
  quantization::QuantizerConfig settings = options.settings;
  settings.threads = options.threads;
  if (const auto& operators = settings.constraints.operators) {
    for (const auto& [op, widths] : *operators) ops::require_operator(op.text());
  }
  if (settings.accuracy_level == 0 && settings.iterations.value_or(0) > 0)
    progress.warn("the iterations have no effect: biases are corrected only at accuracy level 1");
  if (settings.bits == quantization::Bits::mixed && !settings.min_snr_db &&
      !settings.max_accuracy_loss) {
    if (has_truth) {
      settings.max_accuracy_loss = QuantizeOptions::default_accuracy_loss;
      progress.note(format("the goal is to lose at most {}% of accuracy",
                           100 * QuantizeOptions::default_accuracy_loss));
    } else {
      settings.min_snr_db = QuantizeOptions::default_snr_db;
      progress.note(
          format("the goal is a signal to noise of {} dB", QuantizeOptions::default_snr_db));
    }
  }
  return settings;
}

/// Gives the findings the model's names for its outputs. The graph's own names may differ, because
/// Identity nodes were removed.
void name_outputs(const ModelInfo& model, quantization::Findings& findings) {
  std::vector<ValueInfo> floats = model.outputs;
  std::erase_if(floats, [](const ValueInfo& v) { return v.dtype != DType::f32 || v.sequence; });
  if (findings.outputs.size() != floats.size()) return;
  const std::string checked = findings.check.tensor;
  for (std::size_t i = 0; i < floats.size(); ++i) {
    if (findings.outputs[i].name == checked) findings.check.tensor = floats[i].name;
    findings.outputs[i].name = floats[i].name;
  }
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
  std::unique_ptr<Dataset> data =
      options.feeds ? spool_feeds(options.feeds, info, scratch_folder(options.output),
                                  files.data.first_axis_is_samples && !has_state)
                    : open_inputs(files, info, progress);
  auto with_state = has_state ? with_carried_state(model, *data, options, progress) : nullptr;
  auto chosen =
      std::make_unique<Selection>(has_state ? *with_state : *data, info, options.max_samples);
  const Selection& samples = *chosen;
  if (samples.size() < data->size())
    progress.note(format("using {} of {} samples, spread evenly", samples.size(), data->size()));
  Ints truth;
  const Labels labels = options.labels.empty() ? stored_labels(info) : read_labels(options.labels);
  Ints originals;
  for (Index i = 0; i < samples.size(); ++i) originals.push_back(samples.original(i));
  require(has_truth || !options.class_axis, "--class-axis is for a truth, so give that too");
  auto maps = has_truth ? MapAccuracy::open(model, {options, options.truth, options.labels},
                                            has_state ? *with_state : *data, originals, labels)
                        : nullptr;
  require(!maps || !options.settings.max_accuracy_loss,
          "a largest loss of accuracy needs one class a sample, but this truth has one for each "
          "place; leave that goal out");
  if (!maps && (has_truth || names_class_folders(labels, *data))) {
    const Ints all = read_truth(options.truth, *data, labels, declared_classes(info));
    for (const Index original : originals) truth.push_back(all[original]);
  }
  return {std::move(data), std::move(with_state), std::move(chosen), std::move(truth),
          std::move(maps)};
}

quantization::Quantized quantize_model(Model model, const SampleSet& samples,
                                       const QuantizeOptions& options, Progress& progress) {
  const ModelInfo info = model.info;
  quantization::QuantizerConfig settings = settings_of(options, !samples.truth.empty(), progress);
  if (!options.only_nodes.empty()) {
    std::ranges::move(nodes_other_than(options.only_nodes, model),
                      std::back_inserter(settings.denied_nodes));
  }
  const double float_accuracy = samples.maps ? (*samples.maps)(model) : 0;
  quantization::Stream stream = {samples.with_state.get()};
  for (const auto& [input, output] : options.state)
    stream.links.emplace_back(input_index(info, input), output_index(info, output));
  auto [quantized, findings, unwidened] = quantization::quantize(
      std::move(model), {*samples.chosen, samples.truth, stream}, settings, progress);
  if (samples.maps) {
    findings.float_accuracy = float_accuracy;
    findings.quantized_accuracy = (*samples.maps)(quantized);
  }

  sign(quantized.info);
  if (const Preprocess* preprocess = samples.data->preprocess())
    write_metadata(*preprocess, quantized.info.metadata);
  name_outputs(info, findings);
  return {std::move(quantized), std::move(findings), std::move(unwidened)};
}

QuantizeResult quantize(const QuantizeOptions& options, Progress& progress) {
  Model model = load_model(options.source());
  const InputFiles inputs = files_read(options);
  check_output(options.output, inputs);
  const Index float_bytes = weight_bytes(model.graph);
  const SampleSet samples = open_samples(model, options, progress);
  quantization::Quantized quantized = quantize_model(std::move(model), samples, options, progress);
  if (options.unsigned_weights) make_weights_unsigned(quantized.model.graph);
  save_model(quantized.model, options.output, options.external, inputs);
  return {options.model, options.output, float_bytes, weight_bytes(quantized.model.graph),
          std::move(quantized.findings)};
}

}  // namespace skerry
