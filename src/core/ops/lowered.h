#pragma once

// Lowered operators are those that passes make in place of ONNX's. Each is a plain struct, whose
// fields are its facts. It has
//
// - `static constexpr std::string_view name`, and perhaps `static constexpr Traits traits`;
// - `void infer(Inference&) const`, or for a composite `Vars expand(Expansion&) const`, as in
//   `Operator`;
// - perhaps `Vars gradient(Backward&) const`, and `evaluate` if it is eager;
// - perhaps `Vars upgrade(Expansion&) const`, which replaces the node if its inputs turn out not to
//   suit it, and else gives nothing;
// - `enum Input`, if it has more than two inputs, which names their positions.

#include "core/ops/table.h"

namespace skerry::ops {

/// What a node holds of a lowered operator.
class Lowered : public Operator {
 public:
  virtual const Definition& definition() const = 0;
};

template <class T>
class LoweredAs final : public Lowered {
 public:
  explicit LoweredAs(T op) : op(std::move(op)) {}

  void infer(Inference& io) const override {
    if constexpr (requires { op.infer(io); }) op.infer(io);
  }

  Vars expand(Expansion& io) const override {
    if constexpr (requires { op.expand(io); }) return op.expand(io);
    return Operator::expand(io);
  }

  Vars gradient(Backward& io) const override {
    if constexpr (requires { op.gradient(io); }) return op.gradient(io);
    return Operator::gradient(io);
  }

  Tensors evaluate(const Evaluation& io) const override {
    if constexpr (requires { op.evaluate(io); }) return op.evaluate(io);
    return Operator::evaluate(io);
  }

  const Definition& definition() const override { return defined; }

  const T op;

 private:
  static constexpr Definition defined = [] {
    Definition d = {T::name, {0, any_number}, no_traits, Form::primitive};
    if constexpr (requires { &T::expand; }) d.form = Form::composite;
    if constexpr (requires { &T::evaluate; }) d.form = Form::eager;
    if constexpr (requires { T::traits; }) d.traits = T::traits;
    if constexpr (requires { &T::upgrade; }) {
      d.upgrade = [](Expansion& io) {
        return static_cast<const LoweredAs&>(*io.node().lowered).op.upgrade(io);
      };
    }
    return d;
  }();
};

/// The `Operator` that stands for the struct `T`: itself, unless it is a lowered one.
template <class T>
using OperatorFor = std::conditional_t<std::is_base_of_v<Operator, T>, T, LoweredAs<T>>;

/// `op` must be an `OperatorFor<T>`.
template <class T>
const T& unwrap(const Operator& op) {
  if constexpr (std::is_base_of_v<Operator, T>) {
    return static_cast<const T&>(op);
  } else {
    return static_cast<const LoweredAs<T>&>(op).op;
  }
}

/// The node's operator if that is the lowered `T`, and else null.
template <class T>
const T* as(const Node& node) {
  const Lowered* op = node.lowered.get();
  return op != nullptr && typeid(*op) == typeid(LoweredAs<T>) ? &unwrap<T>(*op) : nullptr;
}

template <class T>
const T* as(const Node* node) {
  return node != nullptr ? as<T>(*node) : nullptr;
}

/// A node of `op`, without outputs. `label` is for people, and defaults to the operator's name.
Node lowered_node(std::shared_ptr<const Lowered> op, const Vars& inputs, std::string label);

/// Adds a node of `op` through the builder of its first input, and gives its outputs.
template <class T>
Vars emit(T op, const Vars& inputs, std::string label, int outputs) {
  Node node = lowered_node(std::make_shared<LoweredAs<T>>(std::move(op)), inputs, std::move(label));
  return inputs[0].builder->add(std::move(node), outputs);
}

template <class T>
Var emit(T op, const Vars& inputs, std::string label = {}) {
  return emit(std::move(op), inputs, std::move(label), 1)[0];
}

}  // namespace skerry::ops
