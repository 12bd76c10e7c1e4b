#pragma once

// What rules that take expressions apart need, in the shared passes and in back ends.

#include "core/ops/lowered/expression.h"
#include "core/passes/rewriter.h"

namespace skerry::passes {

/// Whether `part` is known to have one element along an axis where `whole` may have more.
bool is_broadcast(Var part, Var whole);

/// Gives the last step of `expression`, without its reduction. `values` has an entry for each step:
/// its value if that is in the graph, as every input's must be, and else none. Only the steps that
/// are still needed become a node.
Var emit_steps(const ops::Expression& expression, const Vars& values);

/// The `values` of a node's steps before any is computed.
Vars input_values(Rewriter& r, const Node& node, const ops::Expression& expression);

/// The value of a step that is in the graph or is a number, and else none.
Var value_of(Rewriter& r, const ops::Expression& expression, const Vars& values, int step);

/// A rule for back ends: gives a layer's prologue and epilogue nodes of their own. Rules that see
/// those nodes can then merge back the steps that a kernel takes.
Vars split_off_expressions(Rewriter& r, const Node& node);

}  // namespace skerry::passes
