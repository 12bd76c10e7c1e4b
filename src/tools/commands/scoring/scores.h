#pragma once

#include "tools/commands/common/batches.h"
#include "tools/data/truth/labels.h"

namespace skerry {

/// What a classifier's output holds.
enum class ScoreKind {
  logits,
  log_probabilities,
  probabilities,
  independent,  ///< Each between 0 and 1, with any sum, as after a sigmoid
  integers,     ///< Quantized, with a scale that is not known
};

/// As JSON has it, such as "log_probabilities".
const char* name_of(ScoreKind kind);

/// The output of a classifier that has a score for each class.
struct ScoreOutput {
  std::size_t position = 0;
  Index classes = 0;

  /// The scores of the sample at `offset` within the batch.
  std::vector<double> read(const Batch& batch, Index offset) const;
};

/// The number of scores that an output has for each sample, or 0 if it is no row of numbers.
Index class_count(const Batch& batch, std::size_t position);

/// Guesses which output holds the scores. It prefers one with a score for each label, then one of
/// probabilities, then the first with a row of numbers for each sample.
std::optional<ScoreOutput> find_scores(const Batch& batch, const Labels& labels);

/// Lists the outputs that could be a classifier's scores, for a command that must not guess. The
/// list is narrowed by the number of labels and by names such as "logits". Probabilities are
/// preferred to logits of the same size.
std::vector<ScoreOutput> possible_scores(const Batch& batch, const ModelInfo& model,
                                         const Labels& labels);

/// The labels in the model's metadata, if an output has a score for each. Else none.
Labels own_labels(const ModelInfo& model, const Batch& batch);

/// Tells the user which output is ranked, if the model has several.
void note_choice(const ScoreOutput& output, const ModelInfo& model, Progress& progress);

/// Throws unless there are no labels, or one for each class.
void check_labels(const Labels& labels, const std::filesystem::path& path, Index classes);

/// False if a score is NaN, or if the highest is infinite.
bool can_rank(std::span<const double> scores);

/// Whether class `a` ranks above class `b`. In a tie the lower index wins, as in ArgMax.
inline bool ranks_above(std::span<const double> scores, Index a, Index b) {
  return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
}

/// The class that ranks first, among scores that `can_rank`.
Index top_class(std::span<const double> scores);

/// A probability may have been rounded to 0, whose loss would be infinite. Keras has this floor
/// too.
inline constexpr double least_probability = 1e-7;

/// The logarithm of softmax's denominator.
double log_sum_exp(std::span<const double> scores);

bool are_probabilities(std::span<const double> scores);

/// Infers the kind of a model's scores from all samples, because the logits of a single sample may
/// look like probabilities by chance.
class ScoreEvidence {
 public:
  /// Takes scores that `can_rank`.
  void add(std::span<const double> scores, DType dtype);

  ScoreKind kind() const;

 private:
  Index values_ = 0;
  bool integers_ = false;
  bool probabilities_ = true;
  bool log_probabilities_ = true;
  bool fractions_ = true;
};

/// Warns once of all `samples`, whose scores cannot be ranked. `outcome` is what became of them,
/// such as "counted as wrong".
void warn_of_unranked(std::span<const Index> samples, const Dataset& data, std::string_view outcome,
                      Progress& progress);

}  // namespace skerry
