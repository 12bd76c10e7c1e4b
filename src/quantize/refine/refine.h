#pragma once

#include "quantize/calibrate/histogram.h"
#include "quantize/evaluate/evaluator.h"

namespace skerry::quantization {

/// A float network, with the ranges and weights to quantize it by.
struct Calibration {
  /// Accuracy level 0: ranges from minimum to maximum, and weights rounded to the nearest.
  explicit Calibration(Network observed);

  Recipe recipe(const Placement& placement, const Constraints& constraints) const {
    return {network, placement, table, constraints};
  }

  /// Widens the 16-bit ranges, for samples that reach further than any that were seen.
  void add_headroom();

  /// Adds a margin to each range that comes from fewer than `fewer_than` values, within what its
  /// operator can give. The fewer the values, the larger the margin.
  void add_margins(Index fewer_than = max_elements);

  /// Extends the unclipped ranges that come from few values over the held-out samples too. Returns
  /// whether any changed.
  bool cover_held_out();

  Network network;

  CalibrationTable table;
  Strings notes;

 private:
  Index with_margins_ = 0;  ///< Ranges from fewer values than this already have a margin
};

/// How the tensors that share a range are used, which decides how much clipping them costs.
struct RangeUse {
  ActivationFunction activation;  ///< Empty if a reader takes the values as they are

  /// The range is of an input or output of the model, whose extremes the caller cares about.
  bool is_outer = false;

  /// A pool reads it. A mean evens out rounding but not clipping, and a maximum picks the extremes.
  bool is_pooled = false;

  /// If set, the only reader is a Relu of its sum with this value, which is never negative. Values
  /// below minus the addend then have no effect.
  ValueId addend = no_value;
};

/// Empirical bias correction (Nagel and others, 2019). Gives new corrections for the layers'
/// biases, which move the mean of each channel toward the float model's. They are updated after
/// each batch, so a layer is measured with the layers before it already corrected. Each later
/// `iteration`, counted from 0, takes smaller steps.
std::vector<Floats> correct_biases(const Job& job, const Recipe& recipe, Index batches,
                                   int iteration);

/// Excludes each quantized Softmax whose probabilities rounding would ruin on some of the samples,
/// and the steps that would round them in its place. Returns whether it excluded any.
bool exclude_ruined_softmaxes(const Job& job, const Recipe& recipe, Exclusions& exclusions);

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
