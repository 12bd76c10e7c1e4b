#pragma once

#include "core/base/batch_source.h"
#include "core/platform/thread_pool.h"

namespace skerry::training {

/// The batches of `source`, whose samples the threads of `pool` read one each. That pays for
/// images. It is `source` itself if that is null or fixes a batch size.
std::shared_ptr<const BatchSource> read_in_parallel(std::shared_ptr<const BatchSource> source,
                                                    std::shared_ptr<ThreadPool> pool);

}  // namespace skerry::training
