#pragma once

#include "quantize/job.h"
#include "quantize/judge/yardstick.h"
#include "quantize/place/recipe.h"
#include "quantize/place/watched.h"

namespace skerry::quantization {

/// Sums of squares of a float tensor, and of its difference from the quantized one.
struct Powers {
  double signal = 0;
  double noise = 0;
  bool is_lost = false;  ///< A value is no longer finite, which leaves no signal at all

  /// Passes over elements that are not finite in `expected`, and tensors that are not float32.
  void add(const Tensor& expected, const Tensor& actual);
  double ratio() const;
};

/// At most `exact_snr_db`.
double to_snr_db(double noise_ratio);

/// The tensors by which a network is judged, and how.
struct Standard {
  /// Runs the float network on some samples.
  Standard(const Job& job, const Network& network, const Observations& seen);

  ValueIds ids;
  std::vector<Yardstick> yardsticks;
};

/// How a model's outputs differ from the float model's.
struct Errors {
  std::vector<Powers> outputs;

  // Counts of samples, if the first output has a score for each class.
  Index classified = 0;
  Index agreed = 0;
  Index float_right = 0;
  Index right = 0;

  /// The measure that is worst for its limit. It is the mean of its value on the held-out samples,
  /// which are few, and on all that were run; or its value along a stream.
  Check worst;
  bool has_margin = true;  ///< Whether every measure is also within `Yardstick::margin`

  /// The mean over the outputs of noise over signal, so that small outputs count like large ones.
  double noise() const;
  double worst_snr_db() const;
  double accuracy_loss() const;
};

/// Compares quantized networks with a float one, always on the same batches.
class Judge {
 public:
  /// It compares `outputs`, which are values of the network, and those of the standard if there
  /// is one. It keeps up to `memory` bytes of the float results, and computes the others again.
  Judge(const Job& job, const Network& reference, ValueIds outputs, const Standard* standard,
        Ints batches, std::size_t memory = std::size_t{2} << 20);

  Errors operator()(const Recipe& recipe, std::string_view task);

 private:
  Tensors expected(const Job::Batch& batch);
  void add(std::vector<Tally>& tallies, const Tensors& wanted, const Tensors& got) const;

  /// The errors along the stream, where `engine` is fed its own state, in which they build up.
  std::vector<Tally> follow_stream(const Engine& engine);

  void classify(const Job::Batch& batch, const Tensor& wanted, const Tensor& got,
                Errors& errors) const;

  const Job& job_;
  std::size_t outputs_;
  ValueIds ids_;  ///< The outputs, the standard's, and the next states of a stream
  const Standard* standard_;
  Ints batches_;
  std::size_t memory_;
  std::unique_ptr<Engine> reference_;
  std::map<Index, Tensors> kept_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace skerry::quantization
