#pragma once

// The engines run side by side, and only the links between ops keep them from racing.

#include "targets/nvdla/compiler/schedule.h"

namespace skerry::nvdla::compiler {

/// The dependency graph of one task. The cubes of its ops are resolved, and `places` has the bytes
/// of the scratch memory that each buffer takes, or none.
std::vector<GraphEntry> order(std::span<const EngineOp> ops, std::span<const IndexRange> places);

}  // namespace skerry::nvdla::compiler
