#pragma once

// Artifacts hold their loss in the graph. If they also fix the batch size, that loss would count
// the samples that only pad the last batch.

#include "train/loop/loop.h"

namespace skerry {

/// Makes `problem`, whose graphs take `batch` samples, train on a last batch that is shorter. The
/// graphs are rewritten to take any batch size if possible. Otherwise the batch is padded with
/// other samples, which the loss then ignores.
void use_last_batch(training::TrainingSetup& problem, Index batch, const EngineOptions& options);

/// Drops the samples that do not fill a whole batch, as Skerry 0.1 did.
std::shared_ptr<const BatchSource> whole_batches(std::shared_ptr<const BatchSource> source,
                                                 Index batch);

}  // namespace skerry
