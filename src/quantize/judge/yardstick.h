#pragma once

// How much an output's errors matter to whoever uses it.
//
// Signal to noise misjudges in both directions. A language model's logits share a large offset, so
// they keep a high ratio while the likeliest word changes. A detector's few confident scores are
// lost among thousands of boxes that nobody reads. So each output is held to the measures that
// suit what the float model puts into it.

#include <array>

#include "quantize/findings.h"
#include "quantize/place/watched.h"

namespace skerry::quantization {

/// From here on a score may lead to a decision.
inline constexpr float confident_score = 0.2F;

/// Among more channels, as of an embedding, some are nearly dead, and no single one counts.
inline constexpr Index few_channels = 128;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(Mean other) { *this = {sum + other.sum, count + other.count}; }
  double value() const { return count > 0 ? sum / count : 0; }
};

/// One output's errors over some batches.
struct Tally {
  Mean divergence;
  std::vector<Mean> squares;    ///< For each channel
  std::vector<Mean> relative;   ///< The same, each times `Channel::weight`
  std::vector<Mean> confident;  ///< The same, of its confident scores alone
  bool is_lost = false;         ///< A value is missing, or no longer finite

  void add(const Tally& other);
};

class Yardstick {
 public:
  /// `examples` are the float model's, for some batches.
  Yardstick(std::span<const Tensor> examples, const Watched& watched);

  /// Passes over elements that are not finite in `expected`.
  Tally compare(const Tensor& expected, const Tensor& actual) const;

  /// By `Measure`, each as a multiple of its limit. They grow with the square of the error, so
  /// those of independent errors add up.
  std::array<double, measure_count> damages(const Tally& tally) const;

  /// A random tensor. The square of its product with a small error of `expected` is on average the
  /// sum of that error's `damages` (Hutchinson's estimator).
  Tensor direction(const Tensor& expected, std::uint64_t seed) const;

  /// The most that a sound model has of a measure. docs/guides/quantization.md gives the evidence.
  double limit(Measure measure) const;

  /// The fraction of the limit that a model which needs widening anyway should get down to.
  double margin(Measure measure) const;

 private:
  enum class Classes { none, logits, probabilities };
  struct Channel {
    double centre = 0;
    double variance = 0;       ///< Of its ordinary values. 0 if nothing is known of it
    bool is_dense = false;     ///< Most of its values differ from the centre
    bool is_positive = false;  ///< As prices and distances are, whose small values matter too
    bool holds_scores = false;
    std::size_t part = 0;  ///< Channels that one head of the model gives have the same

    /// What a squared error counts at `x`.
    double weight(double x) const;
  };

  /// How far apart neighbouring channels lie in `tensor`, or 0 if it does not have these channels.
  Index stride_in(const Tensor& tensor) const;
  bool is_number(Index channel) const;
  void study_channels(std::span<const Tensor> examples);
  void find_ordinary_values(std::span<const Tensor> examples);
  void study_classes(std::span<const Tensor> examples, Index layer_channels);
  void compare_classes(const Tensor& expected, const Tensor& actual, Tally& tally) const;

  int axis_ = -1;  ///< Of the channels; negative if all elements are one channel
  std::vector<Channel> channels_;
  Classes classes_ = Classes::none;
  float sharpness_ = 0;            ///< What logits are multiplied by before a softmax; else 0
  bool has_numbers_ = false;       ///< Whether some channel holds no scores
  double variance_ = 0;            ///< Over those channels, or over all if there is none
  std::vector<double> confident_;  ///< For each part: how many scores of a batch are, on average
};

}  // namespace skerry::quantization
