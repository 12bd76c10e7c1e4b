#pragma once

// The engines run in parallel, and only the dependencies between ops keep them from racing.

#include "targets/nvdla/compiler/schedule.h"

namespace skerry::nvdla::compiler {

/// Builds the dependency graph of one task. The features of `ops` must be resolved. `places` has
/// each buffer's range of the scratch memory, which is empty for other buffers.
std::vector<GraphEntry> order(std::span<const EngineOp> ops, std::span<const IndexRange> places);

}  // namespace skerry::nvdla::compiler
