#pragma once

// What the quantizer reports about a model: the verdict, and figures for each layer and output.

#include <optional>
#include <string>
#include <vector>

#include "core/base/shape.h"

namespace skerry::quantization {

/// The signal-to-noise ratio that is reported when there is no error at all.
inline constexpr double exact_snr_db = 200;

/// A node whose result is quantized, or an input of the model.
struct LayerFinding {
  std::string name;
  std::string op;                  ///< Such as "Conv+Relu", or "input"
  int bits = 8;                    ///< Of its result; 32 if that stays in float
  std::optional<int> weight_bits;  ///< If it has integer weights
  std::string reason;              ///< Why it is wider than was asked for, if it is

  double seen_min = 0;  ///< Of its float values, over the samples
  double seen_max = 0;
  double min = 0;  ///< The range that its integers can hold
  double max = 0;
  double clipped = 0;  ///< The fraction of its values outside that

  double snr_db = 0;  ///< Against the float model, with the errors of all layers before it
  std::optional<double> weight_snr_db;
  std::optional<double> error_share;  ///< Its fraction of the sum of all layers' sensitivities
};

struct OutputFinding {
  std::string name;
  double snr_db = 0;
};

/// The ways in which an output is compared with the float model's.
enum class Metric {
  variation,      ///< The power of the error, over the variance of the values
  channels,       ///< The same per channel, leaving out outliers, as a mean over the channels
  worst_channel,  ///< The same for the worst one
  divergence,     ///< Between the probabilities of classes, in nats
  scores,         ///< The mean square of the error of confident scores, which lie between 0 and 1
};
inline constexpr std::size_t metric_count = 5;

/// The value of one metric on one tensor.
struct MetricCheck {
  std::string tensor;
  Metric metric = Metric::variation;
  double normalized_error = 0;  ///< A multiple of `limit`; infinite if a value is no longer finite
  double limit = 1;

  bool is_acceptable() const { return normalized_error <= 1; }
};

/// The layers that the quantizer gave more than 8 bits by itself, and what that costs.
struct WideningCost {
  std::vector<std::string> layers;
  double time_ratio = 1;  ///< Against the model without them; an estimate
  double size_ratio = 1;  ///< Of the weights
};

/// What quantizing did to a model.
struct Findings {
  MetricCheck check;  ///< The metric that is worst for its limit, which gives the verdict
  WideningCost widening;
  bool was_guarded = false;  ///< Whether layers were to be widened until the model is acceptable

  Index samples = 0;
  bool are_few = false;              ///< Too few distinct samples to hold any out
  Index held_out = 0;                ///< Samples that validated the model, and did not calibrate it
  std::vector<LayerFinding> layers;  ///< In the order in which they run
  std::vector<OutputFinding> outputs;

  double mac_share_8bit = 0;
  double activation_share_8bit = 0;  ///< Of the tensors

  std::optional<double> top1_agreement;  ///< With the float model, for a classifier
  std::optional<double> float_accuracy;  ///< Only if the samples have labels
  std::optional<double> quantized_accuracy;

  std::vector<std::string> notes;  ///< What was decided for the user, a line each
};

}  // namespace skerry::quantization
