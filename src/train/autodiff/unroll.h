#pragma once

#include "core/passes/rewriter.h"

namespace skerry::training {

/// A skerry.Recurrence as the operators of each of its steps, which have gradients.
Vars unroll(passes::Rewriter& r, const Node& recurrence);

}  // namespace skerry::training
