#pragma once

#include "tools/commands/eval/scored_truth.h"

namespace skerry {

/// Measures a model, before and after it is quantized, against a truth that has a class for each
/// place in its first output.
class MapAccuracy {
 public:
  /// Null if that output is no such map. `data` must outlive the result. `samples` are the ones of
  /// it to measure on.
  static std::unique_ptr<MapAccuracy> open(const Model& model, EvalOptions options,
                                           const Dataset& data, Ints samples, const Labels& labels);

  MapAccuracy(const EvalOptions& options, ScoredTruth truth, const Dataset& data, Ints samples);

  /// The share of places whose true class ranks first.
  double operator()(const Model& model) const;

 private:
  EngineOptions engine_;
  ScoredTruth truth_;
  const Dataset& data_;
  Ints samples_;
};

}  // namespace skerry
