#pragma once

#include "core/platform/thread_pool.h"
#include "core/runtime/engine.h"
#include "quantize/quantizer.h"

namespace skerry::quantization {

/// What every stage of one call of `quantize` works with.
class Job {
 public:
  Job(std::string source, const Samples& samples, const Settings& settings, Progress& progress);

  /// An engine that gives `outputs` in place of the graph's own.
  std::unique_ptr<Engine> probe(Graph graph, ValueIds outputs) const;

  struct Batch {
    Index first;  ///< The position of its first sample
    Index count;  ///< Of the samples that are not just there to fill it
    Tensors inputs;
    bool is_held_out;
  };
  Index batch_size() const { return std::max<Index>(samples.source.fixed_batch_size(), 1); }
  Index batches() const { return divide_up(samples.source.size(), batch_size()); }

  // At most `limit` batches of a kind, evenly spread and in order. Those that are held out only
  // judge a model, and there may be none.
  Ints all(Index limit = max_elements) const;
  Ints calibrating(Index limit = max_elements) const;
  Ints held_out(Index limit = max_elements) const;

  /// Holds nothing out from now on, if only so many samples differ from each other. False if that
  /// changes nothing.
  bool count_distinct(Index count);
  bool has_few_samples() const;

  /// An empty `task` is not reported.
  void for_batches(std::string_view task, const Ints& batches,
                   FunctionRef<void(const Batch&)> visit) const;

  const Samples& samples;
  const Settings& settings;
  const Constraints& constraints;
  Progress& progress;
  mutable ThreadPool pool;

 private:
  std::string source_;
  Index distinct_;
  std::vector<bool> is_held_out_;  ///< For each batch
};

}  // namespace skerry::quantization
