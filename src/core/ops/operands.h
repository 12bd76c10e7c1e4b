#pragma once

#include "core/graph/builder.h"

namespace skerry::ops {

/// The types and constant values of a graph, as far as they are known at load time or for one plan.
class Facts {
 public:
  virtual ~Facts() = default;
  virtual const Type& type(ValueId id) = 0;

  /// The elements, or null if they are not available. A plan that reads them is valid only for
  /// those elements.
  virtual const Tensor* value(ValueId id) = 0;

  /// The type as the graph has it, where sizes that differ between plans are open.
  virtual const Type& type_at_load(ValueId id) { return type(id); }
};

/// The facts that a graph holds by itself.
class GraphFacts final : public Facts {
 public:
  explicit GraphFacts(Graph& graph) : graph_(graph) {}
  const Type& type(ValueId id) override { return graph_.values[id].type; }
  const Tensor* value(ValueId id) override;

 private:
  Graph& graph_;
};

/// A node's inputs, by position. Getters throw `Error` for one that is left out, and `NotYetKnown`
/// for a fact that is not known yet.
class Operands {
 public:
  Operands(const Node& node, Facts& facts)
      : attributes(node.attributes), node_(node), facts_(facts) {}

  const Attributes& attributes;

  const Node& node() const { return node_; }
  int inputs() const { return static_cast<int>(node_.inputs.size()); }
  int outputs() const { return static_cast<int>(node_.outputs.size()); }
  bool has(int i) const { return node_.input(i) != no_value; }

  const Type& type(int i) const;
  const Type& type_at_load(ValueId id) const { return facts_.type_at_load(id); }
  DType dtype(int i) const;
  const Dims& dims(int i) const;
  int rank(int i) const { return static_cast<int>(dims(i).size()); }
  Shape shape(int i) const { return to_shape(dims(i)); }
  Index size(int i) const { return product(dims(i)).value(); }

  /// The dims of an input that must have that rank: unknown ones if its rank is not known.
  Dims dims(int i, int rank) const;

  /// The type of inputs `first` to `last`, which must be the same in all that are given.
  DType common_dtype(int first, int last) const;

  // Ask for elements only where the output's shape depends on them, and in a binder only for those
  // that `infer` asked for: each new value costs a new plan.

  /// Null if not known.
  const Tensor* find_value(int i) const;
  const Tensor& value(int i) const;
  Ints ints(int i) const;
  Index integer(int i) const;  ///< Of a tensor with one element
  double real(int i) const;    ///< Of a tensor with one element

  /// The elements of a small integer tensor, of which some or all may be unknown.
  Dims elements(int i) const;

  /// The elements of an int64 input if they are known already, as numbers or symbols. For
  /// operators that carry shape arithmetic along; it never costs a plan.
  const Dims* tracked(int i) const { return type(i).elements ? &*type(i).elements : nullptr; }

 private:
  const Node& node_;
  Facts& facts_;
};

/// `axis`, counted from the front. Throws unless it lies in [-rank, rank).
int normalize_axis(Index axis, int rank);

/// The same for each. Throws if two are the same axis.
Ints normalize_axes(Ints axes, int rank);

/// The type of a constant, with its elements if it may be part of shape arithmetic.
Type tracked_type_of(const Tensor& constant);

}  // namespace skerry::ops
