#pragma once

#include "core/platform/thread_pool.h"
#include "core/runtime/engine.h"
#include "quantize/float_results.h"
#include "quantize/quantizer.h"

namespace skerry::quantization {

/// The samples, options and threads that all stages of one call of `quantize` share.
class Job {
 public:
  Job(std::string source, const Samples& samples, const QuantizerConfig& settings,
      Progress& progress);

  /// An engine for `graph` that gives the values `outputs` in place of the graph's own outputs.
  std::unique_ptr<Engine> engine_for(Graph graph, ValueIds outputs,
                                     std::shared_ptr<const Backend> device = {}) const;

  /// The same for the float model, which runs on the settings' device.
  std::unique_ptr<Engine> float_engine_for(Graph graph, ValueIds outputs) const {
    return engine_for(std::move(graph), std::move(outputs), settings.device);
  }

  struct Batch {
    Index first;  ///< The position of its first sample
    Index count;  ///< Its samples, without those that only pad it to a fixed size
    Tensors inputs;
    bool is_held_out;
  };
  Index batch_size() const { return std::max<Index>(samples.source.fixed_batch_size(), 1); }
  Index batches() const { return divide_up(samples.source.size(), batch_size()); }

  // Each gives the numbers of at most `limit` batches, in order and spread evenly. Held-out batches
  // validate a model and do not calibrate it. There may be none.
  Ints all(Index limit = max_elements) const;
  Ints calibrating(Index limit = max_elements) const;
  Ints held_out(Index limit = max_elements) const;

  /// Records how many distinct samples there are. If they are too few to hold any out, all batches
  /// calibrate from now on, and it returns true if that is a change.
  bool count_distinct(Index count);
  bool has_few_samples() const;

  /// Reads the batches in turn, and reports progress under the name `task` unless that is empty.
  void for_batches(std::string_view task, const Ints& batches,
                   FunctionRef<void(const Batch&)> visit) const;

  const Samples& samples;
  const QuantizerConfig& settings;
  const Constraints& constraints;
  Progress& progress;
  mutable ThreadPool pool;
  mutable FloatResults float_results;

 private:
  std::string source_;
  Index distinct_;
  std::vector<bool> is_held_out_;  ///< For each batch
};

}  // namespace skerry::quantization
