#pragma once

// The GPU's own rules. They see only the nodes that are placed on it.

#include "core/passes/rules.h"

namespace skerry::gpu {

/// Runs them all.
void lower(passes::Rewriter& rewriter);

}  // namespace skerry::gpu
