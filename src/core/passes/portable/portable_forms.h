#pragma once

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// The portable stage's `Rewriter::Normalizer`. A node stays as ONNX has it, unless its form is an
/// old one, it does nothing, or it is not standard. One that rules must not look into is deferred.
Vars normalize_portably(Rewriter& r, Node& node, ops::Expansion& io);

/// The same, but rules see every node, and must check the forms of those that they take.
Vars normalize_openly(Rewriter& r, Node& node, ops::Expansion& io);

}  // namespace skerry::passes
