#pragma once

// Artifacts that fix their batch size have their loss in the graph, where it would count the
// samples that only fill the last batch.

#include "train/loop/loop.h"

namespace skerry {

/// Has `problem`, whose graphs take `batch` samples, run in passes of that size and a shorter last
/// one. The graphs take its few samples if they can be rewritten so. Else other samples fill it,
/// and the loss leaves those out.
void use_last_batch(training::Problem& problem, Index batch, const EngineOptions& options);

/// The first samples of `source`, as far as they fill batches. Skerry 0.1 trained on those.
std::shared_ptr<const BatchSource> whole_batches(std::shared_ptr<const BatchSource> source,
                                                 Index batch);

}  // namespace skerry
