#pragma once

#include "targets/nvdla/compiler/schedule.h"
#include "targets/nvdla/loadable.h"

namespace skerry::nvdla::compiler {

struct Linked {
  Loadable loadable;
  std::vector<int> first_ops;  ///< For each task, the index of its first op in the schedule
  Index tensor_bytes = 0;      ///< The scratch memory, the inputs and the outputs together
};

/// Assigns addresses to the buffers and dependencies to the ops. Throws if the tensors are too many
/// or too large to address.
Linked link(const Schedule& schedule);

/// Builds the dependency graph of one task. The engines run in parallel, and only this graph keeps
/// them from racing.
///
/// The features of `ops` must be resolved. `places` has each buffer's range of the scratch memory,
/// which is empty for other buffers.
std::vector<GraphEntry> order(std::span<const EngineOp> ops, std::span<const IndexRange> places);

}  // namespace skerry::nvdla::compiler
