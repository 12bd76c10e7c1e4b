#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "quantize/stratified_pick.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/common/command_model.h"
#include "tools/commands/eval/command.h"
#include "tools/commands/scoring/scores.h"
#include "tools/data/images/preprocessor.h"
#include "tools/data/truth/truth.h"

namespace skerry {
namespace {

using Flags = std::map<std::string, std::string>;

struct Trial {
  std::string name;
  Flags flags;
  Index right = 0;
  double loss = 0;  ///< Cross entropy, summed
};

/// The most common come first, because the first wins a tie.
std::vector<Trial> usual_scalings(bool is_colour) {
  std::vector<Trial> trials = {{"unit", {{"preprocess", "unit"}}},
                               {"signed", {{"preprocess", "signed"}}},
                               {"raw", {{"preprocess", "raw"}}}};
  if (!is_colour) {
    trials.push_back({"MNIST's mean and deviation", {{"mean", "0.1307"}, {"std", "0.3081"}}});
    return trials;
  }
  trials.insert(trials.begin() + 1, {"imagenet", {{"preprocess", "imagenet"}}});
  trials.push_back(
      {"imagenet without its crop", {{"mean", "0.485,0.456,0.406"}, {"std", "0.229,0.224,0.225"}}});
  trials.push_back(
      {"Caffe's mean", {{"scale", "1"}, {"mean", "103.939,116.779,123.68"}, {"bgr", "true"}}});
  return trials;
}

class LabelledPictures {
 public:
  LabelledPictures(const EvalOptions& options, const Runnable& model, Index most,
                   Progress& progress)
      : options_(options), model_(model), most_(most), progress_(progress) {}

  /// The pictures, read with `flags` beside the user's.
  std::unique_ptr<Dataset> open(const Flags& flags) const {
    DataOptions data = data_options(options_, model_.info());
    data.first_axis_is_samples = true;
    // What the metadata says of sizes still holds, though a preset alone would disregard it.
    data.preprocess = with_metadata(data.preprocess, model_.info().metadata);
    for (const auto& [name, text] : flags) data.preprocess.set(name, text);
    return open_dataset(options_.inputs, model_.info(), data);
  }

  /// Chooses the samples. False unless the model is a classifier and they have classes.
  bool find_truth(const Dataset& data) {
    if (options_.truth.empty() && data.class_folder(0).empty()) return false;
    const Batch first = run_sample(model_, data, 0);
    const Labels labels =
        options_.labels.empty() ? own_labels(model_.info(), first) : read_labels(options_.labels);
    const std::optional<ScoreOutput> output = find_scores(first, labels);
    const bool has_one_score =
        first.outputs[0].size() == first.padded_count && is_float(first.outputs[0].dtype());
    if (!output && !has_one_score) return false;
    output_ = output;
    const Ints all = read_truth(options_.truth, data, labels, output ? output->classes : 2);
    const Index count = std::min(most_, data.size());
    for (Index i = 0; i < count; ++i) {
      samples_.push_back(quantization::stratified_pick(i, count, data.size()));
      truth_.push_back(all[samples_.back()]);
    }
    return true;
  }

  Index size() const { return std::ssize(samples_); }

  /// How many the best constant answer gets right.
  Index commonest() const {
    std::map<Index, Index> counts;
    Index most = 0;
    for (const Index label : truth_) most = std::max(most, ++counts[label]);
    return most;
  }

  void measure(Trial& trial) const {
    const auto data = open(trial.flags);
    std::vector<std::vector<double>> all;
    for (const Index sample : samples_) {
      check_interrupt();
      progress_.update("Trying " + trial.name, std::ssize(all), size());
      const Batch batch = run_sample(model_, *data, sample);
      all.push_back(output_ ? output_->read(batch, 0) : to_doubles(batch.part(0, 0, 1)));
    }
    if (!output_) to_two_classes(all);
    const bool is_softmax =
        std::ranges::all_of(all, [](const auto& x) { return are_probabilities(x); });
    for (Index i = 0; i < size(); ++i) {
      const std::vector<double>& scores = all[i];
      const double score = scores[truth_[i]];
      if (!can_rank(scores)) {
        trial.loss -= std::log(least_probability);
        continue;
      }
      trial.right += top_class(scores) == truth_[i] ? 1 : 0;
      trial.loss +=
          is_softmax ? -std::log(std::max(score, least_probability)) : log_sum_exp(scores) - score;
    }
  }

 private:
  /// A single score for each sample is the probability of class 1, or else its logit.
  static void to_two_classes(std::vector<std::vector<double>>& all) {
    const bool are_fractions =
        std::ranges::all_of(all, [](const auto& x) { return x[0] >= 0 && x[0] <= 1; });
    for (std::vector<double>& x : all) x = {are_fractions ? 1 - x[0] : 0, x[0]};
  }

  const EvalOptions& options_;
  const Runnable& model_;
  Index most_;
  Progress& progress_;
  std::optional<ScoreOutput> output_;  ///< Absent for a model that gives one score
  Ints samples_;
  Ints truth_;
};

/// The standard deviation of a count of `right` among `total`.
double noise(Index right, Index total) {
  return std::sqrt(static_cast<double>(right * (total - right)) / static_cast<double>(total));
}

/// Keeps the trials whose accuracy is within noise of the best, and returns the first whose loss is
/// near the lowest. The loss separates similar scalings, which the accuracy on a few hundred images
/// cannot. A small lead in loss means nothing, because larger inputs simply make a model more
/// confident.
Trial best_of(std::vector<Trial> trials, Index total) {
  constexpr double small_loss = 0.05;
  const Index most = std::ranges::max(trials, {}, &Trial::right).right;
  std::erase_if(trials, [&](const Trial& trial) {
    return static_cast<double>(most - trial.right) > noise(most, total) / 2;
  });
  const double enough =
      std::ranges::min(trials, {}, &Trial::loss).loss + small_loss * static_cast<double>(total);
  return *std::ranges::find_if(trials, [&](const Trial& trial) { return !(trial.loss > enough); });
}

/// Whether the accuracy beats that of always answering the most common class: by more than chance,
/// and by a third of that answer's errors.
bool is_convincing(Index right, Index commonest, Index total) {
  return right > commonest && 3 * (right - commonest) >= total - commonest &&
         static_cast<double>(right - commonest) >= 2 * noise(commonest, total);
}

}  // namespace

Flags fit_scaling(const EvalOptions& options, Index most, Progress& progress) {
  const ModelInfo info = load_model(options.source()).info;
  std::string question;
  try {
    DataOptions data = data_options(options, info);
    data.first_axis_is_samples = true;
    open_dataset(options.inputs, info, data);
    return {};
  } catch (const UnknownScaling& error) {
    question = error.what();
  } catch (const Error&) {
    return {};  // Whoever goes on to use the samples says what is wrong with them.
  }
  const auto model = open_model(options.model, options.engine());
  LabelledPictures pictures(options, *model, most, progress);
  const auto data = pictures.open({{"preprocess", "unit"}});
  try {
    if (!pictures.find_truth(*data)) return {};
  } catch (const Error& error) {
    fail("the labels cannot show which scaling fits: {}\n{}", error.what(), question);
  }

  const bool is_colour = std::ranges::any_of(info.inputs, takes_colour);
  std::vector<Trial> trials = usual_scalings(is_colour);
  for (Trial& trial : trials) pictures.measure(trial);
  Trial best = best_of(trials, pictures.size());
  if (is_colour && !options.data.preprocess.bgr) {
    // Swapped colours can hide which scaling is right, so all are tried unless one fits already.
    const bool fits = !best.flags.contains("bgr") &&
                      is_convincing(best.right, pictures.commonest(), pictures.size());
    std::vector<Trial> swapped = fits ? std::vector{best} : trials;
    std::erase_if(swapped, [](const Trial& trial) { return trial.flags.contains("bgr"); });
    for (Trial& trial : swapped) {
      trial = {trial.name + " with blue first", trial.flags};
      trial.flags["bgr"] = "true";
      pictures.measure(trial);
      trials.push_back(trial);
    }
    best = best_of(trials, pictures.size());
  }
  Strings scores;
  for (const Trial& trial : trials) scores.push_back(format("{} {}", trial.name, trial.right));
  const std::string summary =
      format("of {} labelled pictures, each scaling gets right: {}", pictures.size(), join(scores));
  require(is_convincing(best.right, pictures.commonest(), pictures.size()),
          "the labels do not show which scaling fits: {}; and one answer for all gets {}\n{}",
          summary, pictures.commonest(), question);
  progress.note(
      format("The labels show that the scaling '{}' fits, so it is taken; {}", best.name, summary));
  return best.flags;
}

}  // namespace skerry
