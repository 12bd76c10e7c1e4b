#pragma once

#include "tools/commands/eval/command.h"
#include "tools/commands/scoring/scores.h"

namespace skerry {

/// Whether an output has several rows of numbers for each sample.
bool is_map(const Batch& batch, std::size_t position);

/// Pairs a model's scores with the true classes: one for each sample, or one for each place in an
/// output such as [N, C, H, W].
class ScoredTruth {
 public:
  /// Finds the output and its axis of classes from the `first` batch. Throws if either is in doubt.
  ScoredTruth(const EvalOptions& options, const ModelInfo& model, const Dataset& data,
              const Labels& labels, const Batch& first);

  const ScoreOutput& output() const { return output_; }

  /// Gives the scores and the true class of each answer for the batch's `offset`th sample.
  void for_each_answer(const Batch& batch, Index offset,
                       FunctionRef<void(std::span<const double>, Index)> use) const;

 private:
  ScoreOutput output_;
  std::vector<Index> classes_;  ///< By sample, unless there are `maps_`
  std::shared_ptr<const Dataset> maps_;
  int axis_ = 0;  ///< Of the classes, in one sample of a map
};

}  // namespace skerry
