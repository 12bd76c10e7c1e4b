#include "tools/commands/eval/scored_truth.h"

#include "core/base/convert.h"
#include "core/base/text.h"
#include "core/runtime/inputs.h"
#include "tools/commands/scoring/task.h"
#include "tools/data/truth/truth.h"
#include "train/model/loss.h"
#include "train/model/tracer.h"

namespace skerry {
namespace {

training::OutputForm form_of(const Batch& batch, std::size_t position) {
  const Shape& shape = batch.outputs[position].shape();
  return {.sample = {shape.begin() + (batch.is_by_sample(position) ? 1 : 0), shape.end()}};
}

std::string outputs_text(const Batch& batch, const ModelInfo& model) {
  Strings outputs;
  for (std::size_t i = 0; i < batch.outputs.size(); ++i) {
    outputs.push_back(
        format("'{}' is {}", printable(model.outputs[i].name), type_text(batch.outputs[i])));
  }
  return join(outputs);
}

std::string no_classifier(const Batch& batch, const ModelInfo& model) {
  return format(
      "accuracy needs a classifier, with an output of shape [samples, classes], but {}; give a "
      "truth "
      "with a class for each place in it, or save the outputs with `skerry run -o DIR`",
      outputs_text(batch, model));
}

std::size_t choose_output(const EvalOptions& options, const ModelInfo& model, const Labels& labels,
                          const Batch& batch) {
  if (!options.score_output.empty()) return output_index(model, options.score_output);
  auto choices = mapped(possible_scores(batch, model, labels), &ScoreOutput::position);
  const bool has_rows = !choices.empty();
  for (std::size_t i = 0; !has_rows && i < batch.outputs.size(); ++i) {
    if (is_map(batch, i)) choices.push_back(i);
  }
  require(!choices.empty(), "{}", no_classifier(batch, model));
  require(choices.size() == 1,
          "it is not clear which output has the scores: {}; name it with --score-output",
          outputs_text(batch, model));
  return choices[0];
}

}  // namespace

bool is_map(const Batch& batch, std::size_t position) {
  const DType dtype = batch.outputs[position].dtype();
  return (is_float(dtype) || is_integer(dtype)) && batch.is_by_sample(position) &&
         batch.outputs[position].size() > 0 && !form_of(batch, position).is_row();
}

ScoredTruth::ScoredTruth(const EvalOptions& options, const ModelInfo& model, const Dataset& data,
                         const Labels& labels, const Batch& first) {
  const std::size_t position = choose_output(options, model, labels, first);
  const auto last_layer = [&] {
    const bool is_compiled = is_folder(options.model);
    const Model source =
        load_model(is_compiled ? options.model / compiled_model_file : options.source());
    return training::last_layer_axis(source.graph, position,
                                     training::types_of(data.read_range(0, first.count)));
  };
  const AxisHints hints = {options.class_axis, first.is_by_sample(position), last_layer};
  output_ = {position, class_count(first, position)};
  if (output_.classes > 0) {
    given_axis(form_of(first, position), hints);  // A row has one, but the flag may name another.
    check_labels(labels, options.labels, output_.classes);
    classes_ = read_truth(options.truth, data, labels, output_.classes);
    return;
  }
  require(is_map(first, position) && !options.truth.empty(), "{}", no_classifier(first, model));
  LearningTask task = {{.form = form_of(first, position)}};
  try {
    open_class_maps(task, options.truth, model, data, hints);
  } catch (const AxisError&) {
    throw;
  } catch (const Error& error) {
    fail("{}\n{}", no_classifier(first, model), error.what());
  }
  maps_ = task.truth.arrays;
  check_arrays_line_up(*maps_, data);
  axis_ = *task.objective.class_axis;
  output_.classes = task.truth.map_classes;
  check_labels(labels, options.labels, output_.classes);
}

void ScoredTruth::for_each_answer(const Batch& batch, Index offset,
                                  FunctionRef<void(std::span<const double>, Index)> use) const {
  const Index sample = batch.first + offset;
  if (!maps_) return use(output_.read(batch, offset), classes_[sample]);

  const Tensor truth = maps_->read_range(sample, 1)[0];
  const Tensor scores = batch.part(output_.position, offset, 1);
  const Index classes = output_.classes;
  Shape wanted = truth.shape();
  const Index stride = element_count(Shape(wanted.begin() + axis_ + 1, wanted.end()));
  wanted.insert(wanted.begin() + axis_ + 1, classes);
  require(scores.shape() == wanted, "'{}' is the truth for an output of {}, but the model gave {}",
          printable(maps_->name(sample)), wanted, scores.shape());
  check_classes(truth, classes, *maps_, {&sample, 1});
  const std::vector<double> all = to_doubles(scores);
  std::vector<double> row(classes);
  const std::span<const Index> places = truth.values<Index>();
  for (Index place = 0; place < std::ssize(places); ++place) {
    const Index start = place / stride * stride * classes + place % stride;
    for (Index c = 0; c < classes; ++c) row[c] = all[start + c * stride];
    use(row, places[place]);
  }
}

}  // namespace skerry
