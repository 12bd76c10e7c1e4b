#pragma once

// Helpers for Loop, Scan and SequenceMap, which call a subgraph many times.

#include "core/ops/operator.h"

namespace skerry::ops {

/// An operator that feeds some outputs of its body back to the next call. For those inputs,
/// `subgraph_inputs` gives the types of the first call, and the passes generalize them until they
/// fit every call.
struct LoopOperator : Operator {
  struct Carried {
    int first_input;  ///< The first carried input of the body
    int first_output;
    int count;
  };

  virtual Carried carried(const Node& node) const = 0;
};

/// The node's inputs that are not captures.
inline int own_inputs(const Node& node) {
  return static_cast<int>(node.inputs.size()) - node.captures;
}

/// The subgraph in a node's attribute "body".
class Body {
 public:
  explicit Body(const Node& node) : node_(node), graph_(node.attributes.graph("body")) {}

  int outputs() const { return static_cast<int>(graph_.outputs.size()); }
  const Type& input(int i) const;

  /// The type that output `i` has in every call. Symbols that the body made become unknown sizes,
  /// since they may differ from call to call.
  Type output(const Operands& io, int i) const;

  /// The type of a carried value after any number of calls, given its type before the `first`.
  Type carried_output(const Operands& io, int i, const Type& first) const;

  /// The type of output `i` of `count` calls, stacked along a new axis.
  Type stacked_output(const Operands& io, int i, Index axis, Dim count) const;

  /// Throws unless `value`, carried to input `i`, has the type that the body was compiled for.
  void check_carried(int i, const Tensor& value) const;

  /// The empty tensor that stands for stacked output `i` when the body is never called. `arguments`
  /// are the shapes that a first call would have had, without the captures.
  Tensor no_outputs(const Evaluation& io, int i, Index axis, std::vector<Shape> arguments) const;

 private:
  /// Finds a size among the body's inputs, and gives the input and the axis.
  std::optional<std::pair<int, int>> find(Dim size) const;

  const Node& node_;
  const Graph& graph_;
};

}  // namespace skerry::ops
