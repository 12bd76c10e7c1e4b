#include "tools/commands/eval/command.h"

#include <algorithm>
#include <cmath>

#include "tools/commands/common/command_model.h"
#include "tools/commands/common/for_each_batch.h"
#include "tools/commands/eval/scored_truth.h"

namespace skerry {
namespace {

/// Accuracy and loss so far.
class AccuracyCounter {
 public:
  void add(std::span<const double> scores, DType dtype, Index truth) {
    evidence_.add(scores, dtype);
    Index above = 0;
    for (Index other = 0; other < std::ssize(scores); ++other)
      above += ranks_above(scores, other, truth) ? 1 : 0;
    ++classes_[truth].samples;
    ++classes_[truth].answers[top_class(scores)];
    result_.top1 += above < 1 ? 1 : 0;
    result_.top5 += above < 5 ? 1 : 0;
    // Whether the scores are logits or probabilities is known only after the last sample.
    loss_of_logits_ += log_sum_exp(scores) - scores[truth];
    loss_of_probabilities_ -= std::log(std::max(scores[truth], least_probability));
    ++result_.answers;
  }

  void add_unranked(Index truth) {
    ++classes_[truth].samples;
    loss_of_logits_ = loss_of_probabilities_ = std::nan("");
    ++result_.answers;
  }

  EvalResult result(const Labels& labels) const {
    EvalResult result = result_;
    result.scores = evidence_.kind();
    if (result.scores != ScoreKind::integers && result.scores != ScoreKind::independent) {
      const bool direct = result.scores == ScoreKind::probabilities;
      result.loss =
          (direct ? loss_of_probabilities_ : loss_of_logits_) / static_cast<double>(result.answers);
    }
    for (const auto& [truth, counts] : classes_) {
      EvalResult::Class entry{.label = labels.name(truth), .samples = counts.samples};
      for (const auto& [answer, times] : counts.answers) {
        if (answer == truth) {
          entry.top1 = times;
        } else if (times > entry.confusions) {
          entry.confused_with = labels.name(answer);
          entry.confusions = times;
        }
      }
      result.classes.push_back(std::move(entry));
    }
    return result;
  }

 private:
  struct Counts {
    Index samples = 0;
    std::map<Index, Index> answers;  ///< How often each class ranked first
  };

  std::map<Index, Counts> classes_;  ///< By the true class
  EvalResult result_;
  ScoreEvidence evidence_;
  double loss_of_logits_ = 0;
  double loss_of_probabilities_ = 0;
};

}  // namespace

EvalResult eval(const EvalOptions& options, Progress& progress) {
  const auto monitor = options.watch_board();
  Labels labels = read_labels(options.labels);
  const ChosenBackend backend = open_backend(options.backend, progress, options.model);
  const CommandModel model(options, backend, options.device);
  ModelOptions by_sample = options;
  by_sample.data.first_axis_is_samples = true;
  const auto data = open_inputs(by_sample, model.info(), progress);

  std::optional<ScoredTruth> truth;
  AccuracyCounter counter;
  Ints unranked;
  for_each_batch(model, *data, progress, [&](const Batch& batch) {
    if (batch.first == 0) {
      if (labels.empty()) labels = own_labels(model.info(), batch);
      truth.emplace(options, model.info(), *data, labels, batch);
      note_choice(truth->output(), model.info(), progress);
    }
    const DType dtype = batch.outputs[truth->output().position].dtype();
    for (Index i = 0; i < batch.count; ++i) {
      bool is_ranked = true;
      truth->for_each_answer(batch, i, [&](std::span<const double> scores, Index wanted) {
        if (can_rank(scores)) return counter.add(scores, dtype, wanted);
        counter.add_unranked(wanted);
        is_ranked = false;
      });
      if (!is_ranked) unranked.push_back(batch.first + i);
    }
  });
  warn_of_unranked(unranked, *data, "counted as wrong", progress);
  EvalResult result = counter.result(labels);
  result.path = options.model;
  result.conditions = {model.guard.finish(), compiled_target(options.model), options.device,
                       backend};
  result.samples = data->size();
  result.class_count = truth->output().classes;
  if (monitor) result.conditions.board = monitor->report();
  return result;
}

}  // namespace skerry
