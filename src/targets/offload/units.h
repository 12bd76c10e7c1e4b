#pragma once

// Cuts a QDQ graph into the units that the partitioner assigns to devices. The shared matcher finds
// each layer's bias, clamps and quantization.

#include <set>

#include "targets/offload/layer.h"

namespace skerry::offload {

/// Nodes that go to one device together. A DequantizeLinear belongs to no unit, and is repeated for
/// each unit that reads it, unless it gives an output of the graph.
struct Unit {
  Layer layer;
  std::string label;  ///< Such as "Conv+Relu"
  ValueIds reads;     ///< Those that are not constant
  ValueIds writes;
  std::string flaw;  ///< Why `layer` does not fully describe the nodes; else empty

  /// Whether it is a QuantizeLinear or DequantizeLinear on its own.
  bool only_converts() const { return layer.nodes.empty() && layer.op != Op::Identity; }
};

/// The units of a portable graph, in order. The nodes named in `apart` are not fused with any
/// other.
std::vector<Unit> find_units(const Graph& graph, const std::set<std::string>& apart = {});

/// The node alone, with its operands as they are.
Unit unit_of(const Graph& graph, const Node& node);

/// The units as one subnet for an accelerator, with those values as its inputs and outputs.
Subnet subnet_of(std::span<const Unit* const> units, const ValueIds& inputs,
                 const ValueIds& outputs);

/// The nodes between those inputs and outputs, as a graph of their own.
Graph part_of(Graph graph, const ValueIds& inputs, const ValueIds& outputs);

/// A portable QDQ graph in float: its constants are dequantized, and a Clip takes the place of each
/// rounding, since a quantizer may have left a Relu to the ends of a range. Names stay.
Graph unrounded(Graph graph);

}  // namespace skerry::offload
