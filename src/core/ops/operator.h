#pragma once

#include <algorithm>
#include <typeinfo>

#include "core/base/function_ref.h"
#include "core/base/runnable.h"
#include "core/ops/operands.h"

namespace skerry::ops {

/// What `infer` reads and writes. Outputs past the node's last are ignored.
class Inference : public Operands {
 public:
  Inference(const Node& node, Facts& facts, std::span<Type> outputs)
      : Operands(node, facts), outputs_(outputs) {}

  void set(int i, Type type);
  void set(int i, DType dtype, Dims dims) { set(i, Type{dtype, std::move(dims)}); }

  /// Call this first, so that the element type is set even if the shape turns out not to be known
  /// yet.
  void set_dtype(int i, DType dtype) { set(i, Type{dtype}); }

  /// Output `i` has the type and shape of `input`.
  void set_like(int i, int input) { set(i, Type{type(input).dtype, type(input).dims}); }

  /// The elements of output 0, after `set`. Ignored unless it is a small int64 tensor.
  void track(Dims elements);

 private:
  std::span<Type> outputs_;
};

/// What `expand` reads, and builds with.
class Expansion : public Operands {
 public:
  Expansion(const Node& node, Facts& facts, Builder& builder)
      : Operands(node, facts), builder(builder) {}

  /// Input `i`, or none.
  Var operator[](int i) const { return builder.var(node().input(i)); }

  /// Compares two sizes that the expansion will not compare again, because its operators would
  /// broadcast them. False if they certainly differ.
  bool matches(Dim a, Dim b) {
    has_unchecked_sizes_ |= a != b;
    return !a.conflicts(b);
  }
  bool matches(const Dims& a, const Dims& b) {
    return std::ranges::equal(a, b, [this](Dim x, Dim y) { return matches(x, y); });
  }

  /// Whether `matches` passed sizes that may yet differ. The engine then defers the node, so that
  /// they are checked once they are known.
  bool has_unchecked_sizes() const { return has_unchecked_sizes_; }

  Builder& builder;

 private:
  bool has_unchecked_sizes_ = false;
};

/// What `gradient` reads, and builds with.
class Backward : public Expansion {
 public:
  Backward(const Node& node, Facts& facts, Builder& builder, std::span<const Var> gradients)
      : Expansion(node, facts, builder), gradients_(gradients) {}

  Var output(int i = 0) const { return builder.var(node().output(i)); }

  /// The gradient of the loss with respect to output `i`. With several outputs it may be none,
  /// which stands for zeros.
  Var gradient(int i = 0) const { return gradients_[i]; }

 private:
  std::span<const Var> gradients_;
};

/// What `evaluate` reads.
class Evaluation {
 public:
  Evaluation(const Node& node, std::span<const Tensor> inputs) : node(node), inputs(inputs) {}
  virtual ~Evaluation() = default;

  /// False if input `i` is left out, or is an empty optional.
  bool has(std::size_t i) const { return i < inputs.size() && inputs[i].has_value(); }

  /// Throws unless `has(i)`.
  const Tensor& operator[](std::size_t i) const;

  /// Runs the subgraph in `attribute` on `arguments` and the node's captures.
  virtual Tensors run(std::string_view attribute, Tensors arguments) const;

  const Node& node;
  const std::span<const Tensor> inputs;  ///< The captures come last
};

/// An operator, with the attributes of one node. Its constructor takes those, or the node, or
/// nothing. It is one of three kinds:
///
/// - a primitive has `infer`, and each back end binds a kernel to its struct;
/// - a composite has `expand`;
/// - an eager one has `evaluate`: its outputs' shapes depend on data, or it makes strings or
///   sequences. It ends a segment of the plan.
///
/// The last two may have `infer` too. Any may have `static Vars upgrade(Expansion&)`, which runs
/// first. It rewrites the forms that the rest need not know, such as those of older opsets, and
/// gives nothing for the others.
class Operator {
 public:
  virtual ~Operator() = default;

  /// The struct under which back ends list its kernel. A base struct names itself here if one
  /// kernel serves all that derive from it.
  virtual const std::type_info& kernel_key() const { return typeid(*this); }

  /// Checks the inputs, and sets what is known of the outputs. What it accepts must be safe to run.
  virtual void infer(Inference& io) const;

  /// Gives the outputs in terms of other operators. If that needs a fact that is not known at load
  /// time, it is called again for each new shape, which is slow: ask for ranks, not sizes.
  virtual Vars expand(Expansion& io) const;

  /// Gives the gradient of the loss with respect to each of the first inputs, or none. Unused ones
  /// are dropped later. Those of an elementwise operator keep the shape of the output, and autodiff
  /// sums them. A composite without this method gets the gradient of its expansion.
  virtual Vars gradient(Backward& io) const;

  /// Must not change its inputs, but may return them.
  virtual Tensors evaluate(const Evaluation& io) const;

  /// For an operator with subgraphs: the types of their inputs, without the captures.
  virtual std::vector<Type> subgraph_inputs(const Operands& io) const;
};

/// For `upgrade`: the node with each of `attributes` that it has as a constant input instead, the
/// first at `position`. Integers become int64, and floats take the type of input 0. Gives nothing
/// unless the node's opset is before `since`.
Vars attributes_to_inputs(Expansion& io, int since, int position,
                          std::initializer_list<std::string_view> attributes);

}  // namespace skerry::ops
