#pragma once

#include "quantize/evaluate/evaluator.h"
#include "quantize/refine/calibration.h"
#include "quantize/refine/range_uses.h"

namespace skerry::quantization {

/// How many batches a trial of one candidate may run.
Index trial_batches(const Calibration& calibration);

/// Accuracy level 1: equalization, GPTQ, range selection and bias correction.
class Refinement {
 public:
  /// Equalizes the channels, collects histograms and Hessians, and rounds the weights by GPTQ.
  Refinement(const Job& job, Network network, const Placement& placement);

  /// A calibration with ranges that suit most models. It has no bias corrections, since those hold
  /// for one placement only.
  Calibration untuned() const;

  /// Tries ranges, corrects the biases, and compares the result with `plain`, that of level 0. Each
  /// change is kept only if it brings the outputs closer to float.
  Calibration best(const Calibration& plain, const Placement& placement) const;

 private:
  CalibrationTable clipped(CalibrationTable table, double clipping_weight) const;

  const Job& job_;
  Calibration prepared_;
  std::vector<RangeUse> uses_;
  std::map<ValueId, Histogram> histograms_;
};

}  // namespace skerry::quantization
