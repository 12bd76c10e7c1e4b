#include "core/graph/builder.h"

#include "core/base/convert.h"

namespace skerry {

const Type& Var::type() const {
  require(id != no_value, "a required input is missing");
  return builder->graph().values[id].type;
}

DType Var::dtype() const {
  if (type().dtype == DType::undefined) throw NotYetKnown();
  return type().dtype;
}

const Dims& Var::dims() const {
  if (!type().dims) throw NotYetKnown();
  return *type().dims;
}

bool Var::is_constant() const {
  return id != no_value && builder->graph().values[id].role == Role::constant;
}

const Tensor* Var::constant() const {
  return is_constant() ? &builder->graph().values[id].owned_data() : nullptr;
}

Var Builder::input(std::string name, Type type) {
  return var(graph_.add_input(std::move(name), std::move(type)));
}

Var Builder::constant(Tensor data) { return var(graph_.add_constant(std::move(data))); }
Var Builder::scalar(double value, DType dtype) { return constant(scalar_tensor(value, dtype)); }
Var Builder::ints(const Ints& values) { return constant(Tensor::of({std::ssize(values)}, values)); }

Vars Builder::add(const OpType& op, const Vars& inputs, Attributes attributes, int outputs) {
  Node node{.op = op, .attributes = std::move(attributes)};
  for (const Var input : inputs) node.inputs.push_back(input.id);
  return add(std::move(node), outputs);
}

Vars Builder::add(Node node, int outputs) {
  Vars vars;
  for (int i = 0; i < outputs; ++i) {
    node.outputs.push_back(graph_.add_value({}));
    vars.push_back(var(node.outputs.back()));
  }
  graph_.nodes.push_back(std::move(node));
  return vars;
}

Var call(const OpType& op, const Vars& inputs, Attributes attributes) {
  require(!inputs.empty() && inputs[0], "a required input is missing");
  return inputs[0].builder->add(op, inputs, std::move(attributes), 1)[0];
}

Var scalar_like(Var like, double value) { return like.builder->scalar(value, like.dtype()); }

Var operator+(Var a, Var b) { return call(Op::Add, {a, b}); }
Var operator-(Var a, Var b) { return call(Op::Sub, {a, b}); }
Var operator*(Var a, Var b) { return call(Op::Mul, {a, b}); }
Var operator/(Var a, Var b) { return call(Op::Div, {a, b}); }
Var operator+(Var a, double b) { return a + scalar_like(a, b); }
Var operator-(Var a, double b) { return a - scalar_like(a, b); }
Var operator-(double a, Var b) { return scalar_like(b, a) - b; }
Var operator*(Var a, double b) { return a * scalar_like(a, b); }
Var operator/(Var a, double b) { return a / scalar_like(a, b); }
Var operator/(double a, Var b) { return scalar_like(b, a) / b; }

Var cast(Var x, DType dtype) {
  return x.type().dtype == dtype ? x : call(Op::Cast, {x}, {{"to", dtype}});
}

Var reshape(Var x, const Ints& shape) { return call(Op::Reshape, {x, x.builder->ints(shape)}); }

Var reshape_like(Var x, Var like) {
  return call(Op::Reshape, {x, shape_of(like)}, {{"allowzero", 1}});
}

Var transpose(Var x, const Ints& perm) { return call(Op::Transpose, {x}, {{"perm", perm}}); }

Var squeeze(Var x, const Ints& axes) {
  return axes.empty() ? x : call(Op::Squeeze, {x, x.builder->ints(axes)});
}

Var unsqueeze(Var x, const Ints& axes) {
  return axes.empty() ? x : call(Op::Unsqueeze, {x, x.builder->ints(axes)});
}

Var concat(const Vars& parts, Index axis) { return call(Op::Concat, parts, {{"axis", axis}}); }

Var slice(Var x, Index axis, Index start, Index end, Index step) {
  Builder& b = *x.builder;
  return call(Op::Slice, {x, b.ints({start}), b.ints({end}), b.ints({axis}), b.ints({step})});
}

Var shape_of(Var x, Index start, Index end) {
  return call(Op::Shape, {x}, {{"start", start}, {"end", end}});
}

Var reduce(const OpType& op, Var x, const Ints& axes, bool keep_dims) {
  return call(op, {x, x.builder->ints(axes)},
              {{"keepdims", keep_dims ? 1 : 0}, {"noop_with_empty_axes", 1}});
}

}  // namespace skerry
