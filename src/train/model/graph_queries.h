#pragma once

// Questions about a loaded graph: what a value is called, where it comes from, and what kind of
// layer a node is.

#include <string_view>
#include <vector>

#include "core/graph/graph.h"

namespace skerry::training {

/// The first value of that name, or `no_value`.
ValueId find_value(const Graph& graph, std::string_view name);

/// False for `no_value`.
bool is_float_constant(const Graph& graph, ValueId id);

// Kinds of layers, in all their quantized and fused forms.
bool is_convolution(const OpType& op);
bool is_matrix_product(const OpType& op);
bool is_normalization(const OpType& op);
bool is_recurrent(const OpType& op);

/// For each value, the position of the node that computes it, or -1.
std::vector<int> find_producers(const Graph& graph);

/// Whether `flags` is set for one of `ids`, which may include `no_value`.
bool any_flagged(const ValueIds& ids, const std::vector<bool>& flags);

/// For each value, whether it is among `sources` or is computed from one.
std::vector<bool> reached_from(const Graph& graph, const ValueIds& sources);

}  // namespace skerry::training
