#pragma once

// The subgraphs of If, Loop and Scan: how training finds and changes what is in them.

#include "core/base/function_ref.h"
#include "core/graph/graph.h"

namespace skerry::training {

/// Replaces each subgraph of `node` by a copy that `edit` has changed. Subgraphs are shared between
/// copies of a graph, so none is changed in place.
void edit_bodies(Node& node, FunctionRef<void(Graph&)> edit);

/// Copies one call of `body`, a subgraph of `node`, into `graph`. The call's inputs are `arguments`
/// and the node's captures. Passes each copied node to `add`, and gives the call's outputs.
ValueIds copy_body(Graph& graph, const Node& node, const Graph& body, ValueIds arguments,
                   FunctionRef<void(Node)> add);

/// Moves the float tensors that subgraphs hold into `graph`, where they can become state. The
/// subgraphs capture them. No value of `graph` changes its name.
void lift_constants(Graph& graph);

/// A graph with one copy of each subgraph in place of its node, so that one walk meets every use of
/// a constant. It cannot run. The original's values keep their ids.
struct Outline {
  Graph graph;

  /// For each node, the position of the node that stands for the enclosing If, Loop or Scan, or -1.
  std::vector<int> parents;
};

/// Operators that only an outline has. `carry_op` gives a loop-carried value from its
/// initial value, and `step_op` gives one slice of a scanned input. `join_op` gives an output of
/// the original node from the outputs of its subgraphs.
inline const OpType carry_op("skerry.Carry");
inline const OpType step_op("skerry.Step");
inline const OpType join_op("skerry.Join");

Outline outline_of(const Graph& graph);

}  // namespace skerry::training
