#pragma once

#include "tools/commands/common/batches.h"

namespace skerry {

/// Throws if the batch was filled up with copies of its last sample, and `Batch::part` cannot take
/// their results out of every output.
void require_copies_removable(const Batch& batch, const ModelInfo& model);

}  // namespace skerry
