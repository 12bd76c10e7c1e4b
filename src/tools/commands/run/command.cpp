#include "tools/commands/run/command.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tools/commands/common/command_files.h"
#include "tools/commands/common/command_model.h"
#include "tools/commands/files/folder_kinds.h"
#include "tools/commands/run/filled_batch.h"
#include "tools/commands/run/output_files.h"
#include "tools/commands/run/summary.h"
#include "tools/commands/scoring/scores.h"
#include "tools/devices/ssh/agent.h"

namespace skerry {
namespace {

/// The best classes of each sample.
class Ranking {
 public:
  Ranking(const Dataset& data, ScoreOutput output, Index top)
      : data_(data), output_(output), top_(std::min(top, output.classes)) {}

  void add(const Batch& batch) {
    for (Index i = 0; i < batch.count; ++i) {
      const std::vector<double> scores = output_.read(batch, i);
      result_.items.push_back({data_.name(batch.first + i)});
      log_sums_.push_back(log_sum_exp(scores));
      if (can_rank(scores)) {
        evidence_.add(scores, batch.outputs[output_.position].dtype());
        result_.items.back().top = best(scores);
      } else {
        unranked_.add(batch.first + i);
      }
    }
  }

  RunResult finish(const Labels& labels, Progress& progress) {
    unranked_.warn(data_, "not ranked", progress);
    const ScoreKind kind = evidence_.kind();
    if (kind == ScoreKind::logits || kind == ScoreKind::log_probabilities) {
      for (std::size_t i = 0; i < log_sums_.size(); ++i) {
        for (auto& [index, score] : result_.items[i].top) score = std::exp(score - log_sums_[i]);
      }
    } else if (kind == ScoreKind::independent) {
      progress.note(
          "The scores lie between 0 and 1, so they are shown as they are, with no softmax");
    } else if (kind == ScoreKind::integers) {
      progress.note("The scores are integers, so they are shown as they are, with no softmax");
    }
    result_.scores = kind;
    for (Index i = 0; i < labels.size(); ++i) result_.labels.push_back(labels.name(i));
    return std::move(result_);
  }

 private:
  std::vector<RankedClass> best(std::span<const double> scores) const {
    std::vector<Index> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + top_, order.end(),
                      [&](Index a, Index b) { return ranks_above(scores, a, b); });
    std::vector<RankedClass> top(top_);
    for (Index i = 0; i < top_; ++i) top[i] = {order[i], scores[order[i]]};
    return top;
  }

  const Dataset& data_;
  ScoreOutput output_;
  Index top_;
  RunResult result_;
  std::vector<double> log_sums_;
  ScoreEvidence evidence_;
  UnrankedSamples unranked_;
};

/// A summary of each output for each input file.
class Summaries {
 public:
  Summaries(const Dataset& data, const ModelInfo& model) : data_(data), model_(model) {}

  void add(const Batch& batch) {
    for (Index offset = 0; offset < batch.count;) {
      const Index first = batch.first + offset;
      const std::string file = data_.origin(first);
      Index count = 1;
      while (offset + count < batch.count && data_.origin(first + count) == file) ++count;
      if (first == 0 || file != data_.origin(first - 1)) {
        close_file();
        result_.items.push_back({file});
        open_.resize(batch.outputs.size());
      }
      for (std::size_t i = 0; i < open_.size(); ++i) {
        open_[i].add(batch.part(i, offset, count), batch.is_by_sample(i));
      }
      offset += count;
    }
  }

  RunResult finish() {
    close_file();
    return std::move(result_);
  }

 private:
  void close_file() {
    for (std::size_t i = 0; i < open_.size(); ++i) {
      result_.items.back().outputs.push_back(open_[i].summary(model_.outputs[i]));
    }
    open_.clear();
  }

  const Dataset& data_;
  const ModelInfo& model_;
  RunResult result_;
  std::vector<Summarizer> open_;
};

/// An output with a row of numbers for each sample need not be scores: it may be features, state or
/// a transformed input.
bool looks_like_classifier(const ScoreOutput& output, const Batch& batch, const Dataset& data) {
  if (are_probabilities(output.read(batch, 0))) return true;
  if (batch.outputs.size() > 1) return false;
  const Tensor& scores = batch.outputs[0];
  // Wider integers are indices or sizes, not quantized scores.
  if (is_integer(scores.dtype()) && size_of(scores.dtype()) > 2) return false;
  return std::ranges::none_of(data.read_range(batch.first, batch.count),
                              [&](const Tensor& input) { return input.shape() == scores.shape(); });
}

/// The output to rank, if the user asks for that or the model seems to be a classifier.
std::optional<ScoreOutput> output_to_rank(const RunOptions& options, const Batch& batch,
                                          const Dataset& data, const Labels& labels,
                                          Progress& progress) {
  const bool asked = options.top || !labels.empty();
  const std::optional<ScoreOutput> output = find_scores(batch, labels);
  if (output && (asked || looks_like_classifier(*output, batch, data))) {
    check_labels(labels, options.labels, output->classes);
    return output;
  }
  if (asked) {
    progress.warn(format("{} is not used, since no output has the shape [samples, classes]",
                         options.top ? "--top" : "--labels"));
  }
  return std::nullopt;
}

}  // namespace

RunResult run(const RunOptions& options, Progress& progress) {
  const auto monitor = options.watch_board();
  Labels labels = read_labels(options.labels);
  const CommandModel model(options, options.device);
  const auto data = open_inputs(options, model.info(), progress);

  std::optional<Ranking> ranking;
  Summaries summaries(*data, model.info());
  std::optional<OutputFiles> files;
  for_each_batch(model, *data, progress, [&](const Batch& batch) {
    if (batch.first == 0) {
      if (labels.empty()) labels = own_labels(model.info(), batch);
      if (const auto output = output_to_rank(options, batch, *data, labels, progress)) {
        note_choice(*output, model.info(), progress);
        ranking.emplace(*data, *output, options.top.value_or(RunOptions::default_top));
      }
      if (!options.output_folder.empty())
        files.emplace(array_folder(options.output_folder, files_read(options)), model.info());
    }
    if (files || !ranking) require_copies_removable(batch, model.info());
    ranking ? ranking->add(batch) : summaries.add(batch);
    if (files) files->add(batch);
  });
  RunResult result = ranking ? ranking->finish(labels, progress) : summaries.finish();
  result.path = options.model;
  result.conditions = {model.clipped(), compiled_target(options.model), options.device};
  if (files) result.files = files->commit(progress);
  if (!monitor) return result;
  result.conditions.board = monitor->report();
  // The board's agent removes this prefix from all text too, but only after the table is aligned.
  for (WrittenFile& file : result.files) {
    if (file.path.starts_with(ssh::mirror_root)) file.path.erase(0, ssh::mirror_root.size());
  }
  return result;
}

}  // namespace skerry
