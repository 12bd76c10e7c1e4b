#pragma once

#include "core/backend/backend.h"
#include "core/ops/operator.h"

namespace skerry::passes {

struct PassOptions {
  /// The back end that may claim a node before the graph is placed.
  const Backend& preferred() const { return device != nullptr ? *device : host; }

  const Backend& host;

  /// False does only what a graph needs in order to run.
  bool optimize = true;

  /// If set, `compile` gives it the nodes that it supports.
  const Backend* device = nullptr;

  /// True for a subgraph or a deferred node, whose every run costs the device a submission. The
  /// device then gets nothing, unless it takes some multiply-adds.
  bool is_nested = false;

  /// False for a subgraph: a fault in it is raised only if it is reached.
  bool always_runs = true;

  /// Set by `compile`. Other callers go on to differentiate or translate the graph, and so must not
  /// get nodes that only have a kernel.
  bool only_runs = false;

  /// If set, gives the elements of an input, for which alone the result then holds.
  std::function<const Tensor*(ValueId)> input_value;

  /// How many loops the graph lies in.
  int loop_depth = 0;

  /// If set, tells which composites are not expanded, for a caller that handles them itself.
  bool (*keeps_whole)(const Node&) = nullptr;

  /// For `make_portable`: a composite that this opset cannot spell is expanded.
  int opset = newest_opset;
};

/// The operators of `graph` and its subgraphs that Skerry lacks, each once, with their counts.
Strings unsupported_operators(const Graph& graph);

/// Rewrites `graph` into the form that the runtime plans. It then borrows nothing from its file.
void compile(Graph& graph, PassOptions options);

}  // namespace skerry::passes
