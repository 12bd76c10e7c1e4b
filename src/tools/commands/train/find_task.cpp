#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "core/base/convert.h"
#include "core/base/text.h"
#include "tools/commands/scoring/scores.h"
#include "tools/commands/scoring/task.h"
#include "tools/commands/train/job.h"
#include "tools/data/files/data_file.h"
#include "tools/data/files/listing.h"
#include "tools/data/masks/masks.h"

namespace skerry {
namespace {

using training::Loss;
using Kind = training::OutputForm::Kind;

/// In byte order, as torchvision numbers them. None unless every sample is in one.
Strings class_folders(const Dataset& data) {
  std::set<std::string> folders;
  for (Index i = 0; i < data.size(); ++i) folders.insert(data.class_folder(i));
  return folders.contains("") ? Strings() : Strings(folders.begin(), folders.end());
}

/// Judged by its first samples.
bool is_binary(const Dataset& truth) {
  constexpr Index most_samples = 256;
  for (Index i = 0; i < std::min(truth.size(), most_samples); ++i) {
    if (std::ranges::any_of(to_doubles(truth.read_range(i, 1)[0]),
                            [](double x) { return x != 0 && x != 1; }))
      return false;
  }
  return true;
}

struct TaskFinder {
  const TrainOptions& options;
  const ModelInfo& model;
  const Dataset& data;
  const training::OutputForm& form;
  const AxisHints& hints;
  Index scores = element_count(form.sample);
  std::optional<Loss> loss = options.loss;
  bool is_softmax = form.kind == Kind::probabilities || form.kind == Kind::log_probabilities;

  /// Tries the forms that the truth may have, the likeliest first.
  LearningTask find() const {
    const bool is_regression = loss == Loss::mse || loss == Loss::l1;
    const bool only_classes = loss == Loss::cross_entropy || loss == Loss::nll ||
                              (!loss && is_softmax) || options.new_head || options.truth.empty() ||
                              hints.given;
    if (is_regression || (loss == Loss::bce && !form.is_row())) return with_values();
    if (only_classes) return with_classes();
    const MaskUse masks =
        form.is_row() ? MaskUse::none : use_of_masks(options.truth, form.sample, data);
    if (masks != MaskUse::none) return masks == MaskUse::classes ? with_classes() : with_values();
    const bool values_first =
        !form.is_row() || (scores > 1 && (loss == Loss::bce || form.kind == Kind::sigmoid));
    try {
      return values_first ? with_values() : with_classes();
    } catch (const Error& first) {
      try {
        return values_first ? with_classes() : with_values();
      } catch (const AxisError&) {
        throw;
      } catch (const Error&) {
        if (values_first || scores > 1 || options.truth.is_array() ||
            kind_by_name(options.truth.text) != FileKind::unknown)
          throw first;
        fail("{}\nIf it holds values and not classes, save them as .npy.", first.what());
      }
    }
  }

  std::string_view loss_name() const { return loss ? name_of(*loss) : ""; }

  LearningTask with_values() const {
    require(!options.new_head, "--new-head is for classes, and so not for --loss {}", loss_name());
    require(!hints.given, "--class-axis is for classes, and so not for --loss {}", loss_name());
    LearningTask task = {
        {.form = form, .truth = truth_info(DType::f32, form.sample, form, model, data)}};
    try {
      task.truth = open_truth(task, options.truth, data);
      check_first_shape(*task.truth.arrays, form.sample);
    } catch (const Error& error) {
      Shape wanted = form.sample;
      wanted.insert(wanted.begin(), data.size());
      fail("{} needs a truth of the output's shape, {}{}\n{}",
           loss ? format("--loss {}", loss_name()) : "this model", wanted,
           loss && loss != Loss::bce ? "; for class labels give --loss cross-entropy" : "",
           error.what());
    }
    task.objective.loss = loss                                                          ? *loss
                          : form.kind == Kind::sigmoid || is_binary(*task.truth.arrays) ? Loss::bce
                                                                                        : Loss::mse;
    return task;
  }

  LearningTask with_classes() const {
    const bool is_each_own =
        form.is_row() && (form.kind == Kind::sigmoid || (scores == 1 && !options.new_head));
    LearningTask task = {{.loss = loss.value_or(is_each_own  ? Loss::bce
                                                : is_softmax ? Loss::nll
                                                             : Loss::cross_entropy),
                          .form = form}};
    if (!form.is_row()) return with_class_maps(task);
    given_axis(form, hints);  // A row has one, but the flag may name another.
    task.objective.class_axis = 0;
    task.objective.truth = truth_info(DType::i64, {}, form, model, data);
    find_labels(task);
    require(scores > 1 || task.new_head || task.objective.loss == Loss::bce,
            "--loss {} needs a score for each class, but the model gives one; give --loss bce, or "
            "--new-head",
            loss_name());
    task.truth = open_truth(task, options.truth, data);
    if (task.classes == 0) task.classes = std::ranges::max(to_ints(task.truth.classes)) + 1;
    require(task.classes > 1, "the data has only one class; give samples of at least two");
    return task;
  }

  /// A class for each pixel, or each step of a sequence.
  LearningTask with_class_maps(LearningTask task) const {
    require(!options.new_head && !options.truth.empty(),
            "classes of whole samples need an output of shape [samples, classes], but one sample "
            "gives {}; "
            "give --truth with an array for each",
            form.sample);
    open_class_maps(task, options.truth, model, data, hints);
    return task;
  }

  /// Leaves `task.classes` 0 if only the truth can tell.
  void find_labels(LearningTask& task) const {
    const Index own = std::max<Index>(scores, 2);
    Strings folders = options.truth.empty() ? class_folders(data) : Strings();
    Labels stored = options.labels.empty() ? labels_in(model.metadata) : Labels();
    if (stored.size() != own || options.new_head) stored = {};
    const auto all = [&](const auto& test) { return std::ranges::all_of(folders, test); };
    const bool are_known =
        all([&](const std::string& name) { return stored.find(name).has_value(); });
    const bool are_own_numbers =
        all([&](const std::string& name) { return parse_whole(name).value_or(own) < own; });
    if (!options.labels.empty()) {
      task.labels = read_labels(options.labels);
      if (!options.new_head && folders.empty()) check_labels(task.labels, options.labels, own);
    } else if (are_known || (are_own_numbers && !options.new_head)) {
      task.labels = stored;
    } else {
      if (all([](const std::string& name) { return parse_whole(name).has_value(); }))
        std::ranges::sort(folders, natural_less);
      task.labels = Labels(mapped(folders, [](const std::string& name) { return Strings{name}; }));
    }
    task.new_head = options.new_head || (!task.labels.empty() && task.labels.size() != own);
    task.classes = task.new_head ? task.labels.size() : own;
  }
};

void check_fit(const LearningTask& task, Progress& progress) {
  const auto& [kind, logits, sample, axis] = task.objective.form;
  const Loss loss = task.objective.loss;
  require(loss != Loss::nll || kind == Kind::probabilities || kind == Kind::log_probabilities,
          "--loss nll needs a model that ends in LogSoftmax or Softmax; for logits give --loss "
          "cross-entropy");
  require(loss != Loss::bce || kind == Kind::plain || kind == Kind::sigmoid,
          "--loss bce needs logits or a final Sigmoid, but the model ends in a softmax; give "
          "--loss nll");
  if (loss != Loss::cross_entropy) return;
  if (kind == Kind::probabilities) {
    const Index classes = task.classes > 0 ? task.classes : sample[axis.value_or(0)];
    progress.warn(
        format("the model ends in Softmax, and cross entropy applies softmax again. The loss then "
               "cannot fall below "
               "{:.3f}, and samples that are surely wrong give almost no gradient, so it learns "
               "more slowly and "
               "less well. --loss nll applies it once, and leaves the model as it is",
               std::log1p(static_cast<double>(classes - 1) / std::numbers::e)));
  } else if (kind == Kind::sigmoid) {
    progress.warn(
        "the model ends in Sigmoid, whose narrow range makes poor logits for cross entropy; give "
        "--loss bce");
  }
}

bool has_unit_range(const Preprocess& steps) {
  return steps.scale == to_unit_range &&
         std::ranges::all_of(steps.mean, [](double x) { return x == 0; }) &&
         std::ranges::all_of(steps.deviation, [](double x) { return x == 1; });
}

/// Throws if the task's training masks leave in doubt what is to be learned.
void check_masks(const LearningTask& task, const TrainOptions& options, const Dataset& data) {
  const auto* masks = dynamic_cast<const MaskSet*>(task.truth.arrays.get());
  if (masks == nullptr) return;
  const std::string path = printable(options.truth.text);
  const auto [meaning, is_blank] = masks->survey();
  const bool has_shades = meaning == MaskMeaning::flat_colours || meaning == MaskMeaning::pictures;
  require(has_shades || !is_blank,
          "all masks in '{}' hold only one class; give masks with at least two, as gray values or "
          "palette indices and not as transparency",
          path);
  require(
      meaning != MaskMeaning::flat_colours || options.loss.has_value(),
      "the pictures in '{}' have only a few shades, which may stand for classes. If so, save "
      "them as gray or palette PNGs of class numbers from 0; if the model is to make these very "
      "shades, give --loss mse",
      path);
  // A trained model that turns pictures into pictures tends to give the range that it takes.
  const bool may_keep_range = has_shades && masks->channels() == 3 && !options.reinit &&
                              task.objective.form.kind != training::OutputForm::Kind::sigmoid;
  require(!may_keep_range || data.preprocess() == nullptr || has_unit_range(*data.preprocess()),
          "the pictures in '{}' would be read from 0 to 1, but the model takes another range, and "
          "may give that too; save the truth as .npy files of the values that it is to give",
          path);
}

}  // namespace

LearningTask find_task(const TrainOptions& options, const ModelInfo& model, const Dataset& data,
                       const training::OutputForm& form, const AxisHints& hints,
                       Progress& progress) {
  LearningTask task = TaskFinder{options, model, data, form, hints}.find();
  check_masks(task, options, data);
  check_fit(task, progress);
  if (!options.loss) {
    progress.note(
        format("the loss is {}, going by the model's output and the truth; --loss chooses another",
               name_of(task.objective.loss)));
  }
  return task;
}

}  // namespace skerry
