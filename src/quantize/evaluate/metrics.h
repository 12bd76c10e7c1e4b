#pragma once

// Error metrics for one output of a model.
//
// The signal-to-noise ratio misleads in both directions. A language model's logits share a large
// offset, so they keep a high ratio while the likeliest word changes. A detector's few confident
// scores are lost among thousands of boxes that nobody reads. So `OutputMetrics` first infers from
// the float model's values whether an output holds logits, probabilities, scores or plain numbers,
// and then applies the metrics and limits that suit those.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/graph/attributes.h"
#include "quantize/findings.h"
#include "quantize/model/dataflow.h"

namespace skerry::quantization {

/// A score of at least this may lead to a decision.
inline constexpr float confident_score = 0.2F;

/// The worst channel counts only among this many or fewer. Among more, as in an embedding, some are
/// nearly dead.
inline constexpr Index few_channels = 128;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(Mean other) { *this = {sum + other.sum, count + other.count}; }
  double value() const { return count > 0 ? sum / count : 0; }
};

/// The errors of one output, summed over some batches.
struct ErrorSums {
  struct Squares {
    Mean plain;
    Mean relative;   ///< Each times `OutputMetrics::Channel::weight`
    Mean confident;  ///< Of confident scores alone
  };

  std::vector<Squares> channels;
  Mean divergence;
  bool is_lost = false;  ///< A value is missing, or no longer finite

  void add(const ErrorSums& other);
};

class OutputMetrics {
 public:
  /// `examples` are the float model's values of the tensor, one for each of some batches.
  OutputMetrics(std::span<const Tensor> examples, const MonitoredTensor& monitored);

  /// Ignores the elements that are not finite in `expected`.
  ErrorSums compare(const Tensor& expected, const Tensor& actual) const;

  /// The value of each `Metric`, as a multiple of its limit. They grow with the square of the
  /// error, so those of independent errors add up.
  std::array<double, metric_count> normalized_errors(const ErrorSums& sums) const;

  /// A random tensor for Hutchinson's estimator. The square of its dot product with a small error
  /// of `expected` is on average the sum of that error's `normalized_errors`.
  Tensor direction(const Tensor& expected, std::uint64_t seed) const;

  /// The largest acceptable value of a metric. The guide to quantization gives the evidence.
  double limit(Metric metric) const;

  /// The fraction of the limit to aim for once a model needs widening anyway.
  double margin(Metric metric) const;

 private:
  enum class Classes { none, logits, probabilities };
  struct Channel {
    double centre = 0;
    double variance = 0;       ///< Without outliers. 0 if it is unknown
    bool is_dense = false;     ///< Most of its values differ from the centre
    bool is_positive = false;  ///< As prices and distances are, whose small values matter too
    bool holds_scores = false;
    std::size_t part = 0;  ///< Which head of the model gives it

    /// The weight of a squared error at the value `x`.
    double weight(double x) const;
  };

  /// How far apart neighbouring channels lie in `tensor`, or 0 if it does not have these channels.
  Index stride_in(const Tensor& tensor) const;
  bool is_number(Index channel) const;
  void fit_channels(std::span<const Tensor> examples);
  void fit_robustly(std::span<const Tensor> examples);
  void detect_classes(std::span<const Tensor> examples, Index layer_channels);
  void compare_classes(const Tensor& expected, const Tensor& actual, ErrorSums& sums) const;

  int axis_ = -1;  ///< Of the channels; negative if all elements are one channel
  std::vector<Channel> channels_;
  Classes classes_ = Classes::none;
  float sharpness_ = 0;            ///< What logits are multiplied by before a softmax; else 0
  bool has_numbers_ = false;       ///< Whether some channel holds no scores
  double variance_ = 0;            ///< Over those channels, or over all if there is none
  std::vector<double> confident_;  ///< For each head, its mean count of confident scores a batch
};

// Walks over a tensor whose channels lie along one axis.

/// Calls `visit(element, channel)` for each of `size` elements.
template <class Visit>
void for_elements(Index size, Index channels, Index stride, const Visit& visit) {
  for (Index i = 0; i < size;) {
    for (Index channel = 0; channel < channels; ++channel) {
      for (const Index end = i + stride; i < end; ++i) visit(i, channel);
    }
  }
}

/// Calls `visit(first)` for each row: `channels` elements that lie `stride` apart.
template <class Visit>
void for_rows(Index size, Index channels, Index stride, const Visit& visit) {
  for (Index start = 0; start < size; start += channels * stride) {
    for (Index i = 0; i < stride; ++i) visit(start + i);
  }
}

/// Copies a row into `row`. Unless `sharpness` is 0, it then takes the softmax of the row times
/// that.
inline void read_row(const float* first, Index stride, float sharpness, Floats& row) {
  for (Index c = 0; c < std::ssize(row); ++c) row[c] = first[c * stride];
  if (sharpness == 0) return;
  const float top = std::ranges::max(row);
  double sum = 0;
  for (float& x : row) sum += x = std::exp(std::max((x - top) * sharpness, -60.0F));
  for (float& x : row) x /= static_cast<float>(sum);
}

}  // namespace skerry::quantization
