#include "tools/commands/run/command.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/base/convert.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/common/command_model.h"
#include "tools/commands/common/for_each_batch.h"
#include "tools/commands/files/output_folder.h"
#include "tools/commands/run/output_files.h"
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
        unranked_.push_back(batch.first + i);
      }
    }
  }

  RunResult finish(const Labels& labels, Progress& progress) {
    warn_of_unranked(unranked_, data_, "not ranked", progress);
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
    order.resize(top_);
    return mapped(order, [&](Index i) { return RankedClass{i, scores[i]}; });
  }

  const Dataset& data_;
  ScoreOutput output_;
  Index top_;
  RunResult result_;
  std::vector<double> log_sums_;
  ScoreEvidence evidence_;
  Ints unranked_;
};

/// About a line of them.
constexpr Index shown_values = 8;

std::string element_text(const Tensor& tensor, Index i) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return format("\"{}\"", tensor.values<std::string_view>()[i]);
  if (dtype == DType::u64) return std::to_string(tensor.values<std::uint64_t>()[i]);
  const Tensor element = Tensor::view(dtype, {}, tensor.bytes() + i * size_of(dtype));
  if (is_float(dtype)) return format("{:.6g}", to_doubles(element)[0]);
  const Index value = to_ints(element)[0];
  return dtype == DType::boolean ? format("{}", value != 0) : std::to_string(value);
}

/// Sums up one output over several samples, without keeping it.
class Summarizer {
 public:
  void add(const Tensor& part, bool by_sample) {
    if (!part.has_value()) return;
    dtype_ = part.dtype();
    shape_.add(part.shape(), by_sample);
    add_elements(part);
  }

  OutputSummary summary(const ValueInfo& declared) const {
    OutputSummary summary = summary_;
    summary.value =
        dtype_ == DType::sequence ? declared : value_info(declared.name, dtype_, shape_.shape());
    if (summary.statistics) summary.statistics->mean = sum_ / static_cast<double>(numbers_);
    return summary;
  }

 private:
  void add_elements(const Tensor& tensor) {
    const DType dtype = tensor.dtype();
    if (dtype == DType::sequence) {
      for (const Tensor& item : tensor.values<Tensor>()) add_elements(item);
      return;
    }
    for (Index i = 0; i < std::min(tensor.size(), shown_values - summary_.count); ++i) {
      summary_.first_values.push_back(element_text(tensor, i));
    }
    summary_.count += tensor.size();
    if (dtype == DType::string) return;
    std::array<double, 1024> numbers;
    for (Index first = 0; first < tensor.size(); first += std::ssize(numbers)) {
      const Index count = std::min(std::ssize(numbers), tensor.size() - first);
      convert(dtype, tensor.bytes() + first * size_of(dtype), DType::f64, numbers.data(), count);
      for (const double x : std::span(numbers).first(count)) add_number(x);
    }
  }

  void add_number(double x) {
    if (std::isnan(x)) {
      ++summary_.nans;
      return;
    }
    auto& statistics = summary_.statistics;
    if (!statistics) statistics = {x, x};
    statistics->min = std::min(statistics->min, x);
    statistics->max = std::max(statistics->max, x);
    sum_ += x;
    ++numbers_;
  }

  OutputSummary summary_;
  JoinedShape shape_;
  DType dtype_ = DType::undefined;
  Index numbers_ = 0;
  double sum_ = 0;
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
  const ChosenBackend backend = open_backend(options.backend, progress, options.model);
  const CommandModel model(options, backend, options.device);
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
  result.conditions = {model.guard.finish(), compiled_target(options.model), options.device,
                       backend};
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
