#pragma once

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// A Reshape reads a 0 in its target as "copy the input's size". So if the target moves an open
/// size to another position, the result need not have that size, and later rules lose track of it.
/// Where no such size can be 0, as with the sides of a convolution's output, this sets `allowzero`,
/// which then changes no result and keeps the sizes known.
void take_target_literally(Rewriter& r, Node& reshape);

}  // namespace skerry::passes
