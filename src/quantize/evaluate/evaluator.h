#pragma once

#include "quantize/calibrate/statistics.h"
#include "quantize/evaluate/metrics.h"
#include "quantize/job.h"
#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// The sums of squares of a float tensor and of its quantization error.
struct SignalAndNoise {
  double signal = 0;
  double noise = 0;
  bool is_lost = false;  ///< A value is no longer finite, which leaves no signal at all

  /// Ignores elements that are not finite in `expected`, and tensors that are not float32.
  void add(const Tensor& expected, const Tensor& actual);
  double ratio() const;
};

/// At most `exact_snr_db`.
double to_snr_db(double noise_ratio);

/// The tensors that decide whether a quantized model is acceptable, each with its metrics.
struct Criteria {
  /// Fits the metrics to the float network's values on some samples.
  Criteria(const Job& job, const Network& network);

  ValueIds ids;
  std::vector<OutputMetrics> metrics;
};

/// How a model's outputs differ from the float model's.
struct ModelErrors {
  std::vector<SignalAndNoise> outputs;

  // Counts of samples, if the first output has a score for each class.
  Index classified = 0;
  Index agreed = 0;
  Index float_right = 0;
  Index right = 0;

  /// The metric that is worst for its limit. Its value is the mean of that on the held-out samples,
  /// which are few, and that on all samples, or its value along a stream if that is larger.
  MetricCheck worst;
  bool has_margin = true;  ///< Whether every metric is also within `OutputMetrics::margin`

  /// The mean over the outputs of noise over signal, so that small outputs count like large ones.
  double noise() const;
  double worst_snr_db() const;
  double accuracy_loss() const;
};

/// Compares quantized networks with a float one, always on the same batches.
class Evaluator {
 public:
  /// `outputs` are values of the network, and `criteria` may be null. It caches up to `memory`
  /// bytes of float results, and computes the others again for each comparison.
  Evaluator(const Job& job, const Network& reference, ValueIds outputs, const Criteria* criteria,
            Ints batches, std::size_t memory = std::size_t{2} << 20);

  ModelErrors operator()(const Recipe& recipe, std::string_view task);

  /// The float network's results: the outputs, then the tensors of the criteria, then one next
  /// state for each link of the samples' stream.
  Tensors expected(const Job::Batch& batch);

 private:
  using Cache = std::map<Index, Tensors>;

  Tensors cached(Cache& cache, Index key, const Tensors& inputs);
  void add(std::vector<ErrorSums>& sums, const Tensors& wanted, const Tensors& got) const;

  /// The errors along the stream. `engine` is fed its own state, so that errors can build up.
  std::vector<ErrorSums> follow_stream(const Engine& engine);

  void classify(const Job::Batch& batch, const Tensor& wanted, const Tensor& got,
                ModelErrors& errors) const;

  const Job& job_;
  const Criteria* criteria_;
  std::size_t outputs_;
  ValueIds ids_;  ///< The values that a run gives
  Ints batches_;
  std::size_t memory_;
  Graph reference_graph_;
  std::unique_ptr<Engine> reference_;  ///< Made of that graph when it is first needed
  Cache batch_cache_;
  Cache frame_cache_;
  std::size_t cached_bytes_ = 0;
};

/// Builds the report for `recipe`, by comparing each step's result with the float model's on some
/// samples. `errors` are those of its outputs on all samples. `sensitivities` has an entry for each
/// step, or is empty.
Findings make_findings(const Job& job, const Recipe& recipe, const ModelErrors& errors,
                       const std::vector<double>& sensitivities);

}  // namespace skerry::quantization
