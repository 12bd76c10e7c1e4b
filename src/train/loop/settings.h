#pragma once

#include <optional>

#include "train/optimizers/optimizer.h"

namespace skerry::training {

/// How the loop runs.
struct LoopSettings {
  enum class Schedule { constant, linear, cosine };

  Index epochs = 10;
  Index batch_size = 32;
  Index accumulate = 1;  ///< Batches to one update
  OptimizerSettings optimizer;
  std::optional<float> rate;  ///< By default 0.001 for AdamW, and 0.01 for SGD
  Schedule schedule = Schedule::constant;
  Index warmup = 0;  ///< Updates
  Index seed = 0;
  bool shuffle = true;
  float checkpoint_seconds = 60;  ///< Within an epoch

  float peak_rate() const;

  /// For the update that follows `done` others, of `total`.
  float rate_at(Index done, Index total) const;
};

}  // namespace skerry::training
