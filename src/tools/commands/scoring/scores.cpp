#include "tools/commands/scoring/scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/base/convert.h"
#include "core/base/prefer.h"
#include "core/base/text.h"

namespace skerry {
namespace {

/// How far from 1 a softmax may sum: bfloat16, the coarsest type it comes in, rounds by 2^-8.
constexpr double sum_tolerance = 0x1p-8;

/// Fewer logits than this may all lie between 0 and 1 by chance.
constexpr Index enough_fractions = 10;

bool has_any(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [text = lowercase(name)](std::string_view word) {
    return text.find(word) != text.npos;
  });
}

bool are_fractions(std::span<const double> scores) {
  return std::ranges::all_of(scores, [](double x) { return x >= 0 && x <= 1 + 1e-6; });
}

bool are_multiples(std::span<const double> scores, double step) {
  return std::ranges::all_of(scores,
                             [&](double x) { return std::abs(std::remainder(x, step)) < 1e-6; });
}

/// The outputs that have a row of scores: for each label, if any has that.
std::vector<ScoreOutput> rows_of_scores(const Batch& batch, const Labels& labels) {
  std::vector<ScoreOutput> outputs;
  for (std::size_t position = 0; position < batch.outputs.size(); ++position) {
    if (const Index classes = class_count(batch, position)) outputs.push_back({position, classes});
  }
  prefer(outputs, [&](const ScoreOutput& o) { return o.classes == labels.size(); });
  return outputs;
}

}  // namespace

const char* name_of(ScoreKind kind) {
  constexpr std::array names = {"logits", "log_probabilities", "probabilities", "independent",
                                "integers"};
  return names.at(static_cast<std::size_t>(kind));
}

Index class_count(const Batch& batch, std::size_t position) {
  const Tensor& output = batch.outputs[position];
  if (!is_float(output.dtype()) && !is_integer(output.dtype())) return 0;
  if (!batch.is_by_sample(position) && (batch.padded_count > 1 || output.rank() != 1)) return 0;
  const Index classes = output.size() / batch.padded_count;
  // Axes of size 1 may remain from a global pooling.
  const auto axes = std::span(output.shape()).subspan(batch.is_by_sample(position) ? 1 : 0);
  return classes >= 2 && std::ranges::count(axes, classes) == 1 ? classes : 0;
}

std::vector<double> ScoreOutput::read(const Batch& batch, Index offset) const {
  require(class_count(batch, position) == classes,
          "the model gave {} scores for the first sample, but {} for sample {}; bring all samples "
          "to one size",
          classes, type_text(batch.outputs[position]), batch.first + offset);
  return to_doubles(batch.part(position, offset, 1));
}

std::optional<ScoreOutput> find_scores(const Batch& batch, const Labels& labels) {
  std::vector<ScoreOutput> outputs = rows_of_scores(batch, labels);
  prefer(outputs, [&](const ScoreOutput& o) { return are_probabilities(o.read(batch, 0)); });
  return outputs.empty() ? std::nullopt : std::optional(outputs[0]);
}

std::vector<ScoreOutput> possible_scores(const Batch& batch, const ModelInfo& model,
                                         const Labels& labels) {
  std::vector<ScoreOutput> outputs = rows_of_scores(batch, labels);
  const auto name = [&](const ScoreOutput& o) { return model.outputs[o.position].name; };
  prefer(outputs, [&](const ScoreOutput& o) {
    return !has_any(name(o), {"aux", "feat", "embed", "hidden", "pool", "state", "attention"});
  });
  if (std::ranges::all_of(outputs,
                          [&](const ScoreOutput& o) { return o.classes == outputs[0].classes; }))
    prefer(outputs, [&](const ScoreOutput& o) { return are_probabilities(o.read(batch, 0)); });
  prefer(outputs,
         [&](const ScoreOutput& o) { return has_any(name(o), {"logit", "score", "prob"}); });
  return outputs;
}

Labels own_labels(const ModelInfo& model, const Batch& batch) {
  const Labels labels = labels_in(model.metadata);
  const std::optional<ScoreOutput> output = find_scores(batch, labels);
  return output && output->classes == labels.size() ? labels : Labels();
}

void note_choice(const ScoreOutput& output, const ModelInfo& model, Progress& progress) {
  if (model.outputs.size() == 1) return;
  progress.note(format("Of the model's {} outputs, '{}' is taken for the scores",
                       model.outputs.size(), printable(model.outputs[output.position].name)));
}

void check_labels(const Labels& labels, const std::filesystem::path& path, Index classes) {
  // A class without a label goes by its number.
  const bool from_one =
      labels.size() == classes + 1 && labels.name(0) == "0" && labels.name(1) != "1";
  require(!from_one,
          "'{}' numbers its labels from 1 to {}, but the model's classes go from 0; renumber them",
          path.string(), classes);
  require(labels.empty() || labels.size() == classes,
          "'{}' has {} labels, but the model has {} classes; {}", path.string(), labels.size(),
          classes,
          labels.size() + 1 == classes   ? "if its class 0 is the background, add a label for that"
          : labels.size() == classes + 1 ? "if the first label is the background, remove it"
                                         : "give the labels that it was trained with");
}

bool can_rank(std::span<const double> scores) {
  return std::ranges::none_of(scores, [](double x) { return std::isnan(x); }) &&
         std::isfinite(std::ranges::max(scores));
}

Index top_class(std::span<const double> scores) {
  return std::ranges::max_element(scores) - scores.begin();
}

double log_sum_exp(std::span<const double> scores) {
  const double highest = std::ranges::max(scores);
  double sum = 0;
  for (const double score : scores) sum += std::exp(score - highest);
  return highest + std::log(sum);
}

bool are_probabilities(std::span<const double> scores) {
  if (!are_fractions(scores)) return false;
  const double error = std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1);
  if (error <= sum_tolerance) return true;
  // After rounding to 8 bits, each may be off by half a step, and the highest by a whole one.
  return error <= std::min(static_cast<double>(scores.size() + 1) / 510, 0.5) &&
         (are_multiples(scores, 1.0 / 256) || are_multiples(scores, 1.0 / 255));
}

void ScoreEvidence::add(std::span<const double> scores, DType dtype) {
  values_ += std::ssize(scores);
  integers_ = is_integer(dtype);
  fractions_ = fractions_ && are_fractions(scores);
  probabilities_ = probabilities_ && are_probabilities(scores);
  log_probabilities_ = log_probabilities_ && std::abs(log_sum_exp(scores)) <= sum_tolerance;
}

ScoreKind ScoreEvidence::kind() const {
  if (values_ == 0) return ScoreKind::logits;
  if (integers_) return ScoreKind::integers;
  if (probabilities_) return ScoreKind::probabilities;
  if (log_probabilities_) return ScoreKind::log_probabilities;
  return fractions_ && values_ >= enough_fractions ? ScoreKind::independent : ScoreKind::logits;
}

void warn_of_unranked(std::span<const Index> samples, const Dataset& data, std::string_view outcome,
                      Progress& progress) {
  if (samples.empty()) return;
  const std::string others = samples.size() > 1 ? format(" and {} more", samples.size() - 1) : "";
  progress.warn(
      format("the scores of '{}'{} hold NaN or infinity, and are {}; check the input and its "
             "preprocessing",
             printable(data.name(samples[0])), others, outcome));
}

}  // namespace skerry
