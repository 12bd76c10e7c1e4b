#pragma once

#include "core/base/batch_source.h"
#include "core/platform/thread_pool.h"

namespace skerry::training {

/// Gives the same batches as `source`, but reads their samples on all threads of `pool`, which pays
/// for images. Gives `source` itself if that is null or fixes the batch size.
std::shared_ptr<const BatchSource> read_in_parallel(std::shared_ptr<const BatchSource> source,
                                                    std::shared_ptr<ThreadPool> pool);

}  // namespace skerry::training
