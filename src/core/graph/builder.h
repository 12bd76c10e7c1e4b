#pragma once

#include "core/graph/graph.h"

namespace skerry {

class Builder;

/// A value of a graph that is being built, or none. Its getters throw `NotYetKnown`.
struct Var {
  Builder* builder = nullptr;
  ValueId id = no_value;

  explicit operator bool() const { return id != no_value; }
  bool operator==(const Var& other) const { return id == other.id; }

  const Type& type() const;
  DType dtype() const;
  const Dims& dims() const;
  int rank() const { return static_cast<int>(dims().size()); }

  bool is_constant() const;

  /// Null unless `is_constant()`.
  const Tensor* constant() const;
};

using Vars = std::vector<Var>;

/// Appends nodes, in the form of the newest opset, to a graph.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}
  virtual ~Builder() = default;

  Graph& graph() const { return graph_; }
  Var var(ValueId id) { return {this, id}; }

  Var input(std::string name, Type type);
  Var constant(Tensor data);
  Var scalar(double value, DType dtype);
  Var ints(const Ints& values);  ///< Of rank 1

  /// Adds a node and gives its outputs. A subclass may give other values that equal them.
  Vars add(const OpType& op, const Vars& inputs, Attributes attributes, int outputs);

  /// Adds a node whose inputs are set and whose outputs are not.
  virtual Vars add(Node node, int outputs);

 private:
  Graph& graph_;
};

/// Adds a node with one output, through the builder of the first input.
Var call(const OpType& op, const Vars& inputs, Attributes attributes = {});

/// A scalar constant with the element type of `like`.
Var scalar_like(Var like, double value);

Var operator+(Var a, Var b);
Var operator-(Var a, Var b);
Var operator*(Var a, Var b);
Var operator/(Var a, Var b);
Var operator+(Var a, double b);
Var operator-(Var a, double b);
Var operator-(double a, Var b);
Var operator*(Var a, double b);
Var operator/(Var a, double b);
Var operator/(double a, Var b);

Var cast(Var x, DType dtype);
Var reshape(Var x, const Ints& shape);  ///< With ONNX's 0 and -1
Var reshape_like(Var x, Var like);
Var transpose(Var x, const Ints& perm);
Var squeeze(Var x, const Ints& axes);
Var unsqueeze(Var x, const Ints& axes);
Var concat(const Vars& parts, Index axis);
Var slice(Var x, Index axis, Index start, Index end, Index step = 1);

/// The sizes of axes `start` to `end` of `x`, as a tensor.
Var shape_of(Var x, Index start = 0, Index end = max_rank);

/// `op` is one of the Reduce operators.
Var reduce(const OpType& op, Var x, const Ints& axes, bool keep_dims = true);

}  // namespace skerry
