#pragma once

// What the operators that call a subgraph many times share.

#include "core/ops/operator.h"

namespace skerry::ops {

/// An operator that passes some outputs of its body to the next call. For those inputs,
/// `subgraph_inputs` gives what holds in the first call; passes widen it until it holds in all.
struct Repeater : Operator {
  struct Carried {
    int first_input;  ///< Of the body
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

  /// What holds of output `i` in every call, and so without the symbols that the body made.
  Type output(const Operands& io, int i) const;

  /// What holds of a carried value after any number of calls, given what held before them.
  Type carried_output(const Operands& io, int i, const Type& first) const;

  /// Output `i` of `count` calls, along a new axis.
  Type stacked_output(const Operands& io, int i, Index axis, Dim count) const;

  /// Throws unless `value`, carried to input `i`, has the type that the body was compiled for.
  void check_carried(int i, const Tensor& value) const;

  /// Output `i` of no calls, along a new axis. `arguments` are the shapes that a first call would
  /// have had, without the captures.
  Tensor no_outputs(const Evaluation& io, int i, Index axis, std::vector<Shape> arguments) const;

 private:
  /// The first of the body's inputs to have that size, and the axis.
  std::optional<std::pair<int, int>> find(Dim size) const;

  const Node& node_;
  const Graph& graph_;
};

}  // namespace skerry::ops
