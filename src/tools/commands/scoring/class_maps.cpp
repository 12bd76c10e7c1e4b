#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/scoring/task.h"

namespace skerry {
namespace {

/// Such as "[N, 10, 10]".
std::string output_text(const training::OutputForm& form, const AxisHints& hints) {
  Strings sizes(hints.by_rows ? 1 : 0, "N");
  for (const Index size : form.sample) sizes.push_back(std::to_string(size));
  return format("[{}]", join(sizes));
}

bool has_open_sizes(const ValueInfo& input) {
  return !input.shape ||
         std::ranges::any_of(*input.shape, [](const Dimension& d) { return d.size < 0; });
}

LearningTask with_axis(LearningTask task, int axis, const DataPath& path, const ModelInfo& model,
                       const Dataset& data) {
  Shape shape = task.objective.form.sample;
  shape.erase(shape.begin() + axis);
  task.objective.class_axis = axis;
  task.objective.truth = truth_info(DType::i64, shape, task.objective.form, model, data);
  task.truth = open_truth(task, path, data);
  check_first_shape(*task.truth.arrays, shape);
  return task;
}

}  // namespace

std::optional<int> given_axis(const training::OutputForm& form, const AxisHints& hints) {
  if (!hints.given) return {};
  const int first = hints.by_rows ? 1 : 0;
  const int rank = static_cast<int>(form.sample.size());
  const int axis = *hints.given < 0 ? *hints.given + rank : *hints.given - first;
  const bool is_one_score = element_count(form.sample) == 1;
  if (axis < 0 || axis >= rank || (form.sample[axis] < 2 && !is_one_score)) {
    throw AxisError(
        format("--class-axis {} names no axis of scores in the output {}; its axes count from 0",
               *hints.given, output_text(form, hints)));
  }
  if (form.axis.value_or(axis) != axis) {
    throw AxisError(
        format("--class-axis is {}, but the model ends in a softmax along axis {}; leave it out",
               *hints.given, *form.axis + first));
  }
  return axis;
}

ValueInfo truth_info(DType dtype, Shape shape, const training::OutputForm& form,
                     const ModelInfo& model, const Dataset& data) {
  if (!form.is_row() && data.fixed_batch_size() == 1 &&
      std::ranges::any_of(model.inputs, has_open_sizes))
    std::ranges::fill(shape, -1);
  shape.insert(shape.begin(), -1);
  return value_info("truth", dtype, shape);
}

void check_first_shape(const Dataset& truth, const Shape& wanted) {
  const Shape batch = truth.read_range(0, 1)[0].shape();
  const Shape stored(batch.begin() + 1, batch.end());
  require(stored == wanted, "'{}' has the shape {}, but the model's output needs {}",
          printable(truth.name(0)), stored, wanted);
}

void open_class_maps(LearningTask& task, const DataPath& path, const ModelInfo& model,
                     const Dataset& data, const AxisHints& hints) {
  const training::OutputForm form = task.objective.form;
  const std::optional<int> given = given_axis(form, hints);
  const std::optional<int> known = given       ? given
                                   : form.axis ? form.axis
                                               : axis_of_masks(path, form.sample, data);
  std::map<int, LearningTask> fitting;
  Strings errors;
  for (int axis = 0; axis < std::ssize(form.sample); ++axis) {
    if (known ? axis != *known : form.sample[axis] < 2) continue;
    try {
      fitting.emplace(axis, with_axis(task, axis, path, model, data));
    } catch (const Error& error) {
      if (std::ranges::count(errors, error.what()) == 0) errors.emplace_back(error.what());
    }
  }
  require(!fitting.empty(), "{}", join(errors, "\n"));

  const int first = hints.by_rows ? 1 : 0;
  auto chosen = fitting.begin();
  if (fitting.size() > 1) chosen = fitting.find(hints.last_layer().value_or(-1) - first);
  if (chosen == fitting.end()) {
    Strings choices;
    for (const auto& entry : fitting)
      choices.push_back(format("--class-axis {}", entry.first + first));
    throw AxisError(
        format("the truth fits several axes of the output {}, and the model's last layer does not "
               "tell which has the classes; give {}",
               output_text(form, hints), join(choices, " or ")));
  }
  task = std::move(chosen->second);
}

}  // namespace skerry
