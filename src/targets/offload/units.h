#pragma once

#include <set>

#include "targets/offload/layer.h"

namespace skerry::offload {

/// Nodes that go to one device together. A DequantizeLinear is no unit's own, but is repeated
/// wherever it is read, unless it gives an output of the graph.
struct Unit {
  Layer layer;
  std::string label;  ///< Such as "Conv+Relu"
  ValueIds reads;     ///< Those that are not constant
  ValueIds writes;
  std::string flaw;  ///< Why `layer` does not tell all that it does; else empty

  /// It is a lone QuantizeLinear or DequantizeLinear.
  bool only_converts() const { return layer.nodes.empty() && layer.op != Op::Identity; }
};

/// `graph` is portable. The nodes named in `apart` are not joined with any other.
std::vector<Unit> find_units(const Graph& graph, const std::set<std::string>& apart = {});

/// The node alone, with its operands as they are.
Unit unit_of(const Graph& graph, const Node& node);

/// The offloaded units as the accelerator takes them, between those values.
Subnet subnet_of(std::span<const Unit* const> units, const ValueIds& inputs,
                 const ValueIds& outputs);

/// All that lies between those values, as a graph of its own.
Graph part_of(Graph graph, const ValueIds& inputs, const ValueIds& outputs);

}  // namespace skerry::offload
