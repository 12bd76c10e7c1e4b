#pragma once

#include "core/graph/graph.h"

namespace skerry::training {

/// Rewrites a loaded graph that runs on inputs of these types, so that it takes any size of their
/// first axis. Values keep their ids. Shapes alone do not always tell where a Reshape moves that
/// axis, so the caller must check the results. Throws `Error` or `NotYetKnown` if it cannot.
void open_batch(Graph& graph, const std::vector<Type>& inputs);

/// Declares the first axis of each as "batch".
void open_first_axis(std::span<ValueInfo> inputs);

/// Whether the results of a graph and of its rewrite differ only by rounding.
bool are_close(const Tensor& a, const Tensor& b);

}  // namespace skerry::training
