#include "core/ops/operator.h"

namespace skerry::ops {

void Inference::set(int i, Type type) {
  if (i < std::ssize(outputs_)) outputs_[i] = std::move(type);
}

void Inference::track(Dims elements) {
  Type& type = outputs_[0];
  if (type.dtype == DType::i64 && type.dims && product(*type.dims) == std::ssize(elements) &&
      std::ssize(elements) <= max_tracked_elements) {
    type.elements = std::move(elements);
  }
}

const Tensor& Evaluation::operator[](std::size_t i) const {
  require(has(i), "input {} is missing", i);
  return inputs[i];
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides add the captures to them
Tensors Evaluation::run(std::string_view attribute, Tensors /*arguments*/) const {
  fail("the subgraph '{}' is missing", attribute);
}

void Operator::infer(Inference& /*io*/) const {}
Vars Operator::expand(Expansion& /*io*/) const { fail("the operator has no expansion"); }
Vars Operator::gradient(Backward& /*io*/) const {
  fail("Skerry has no gradient for this operator; train only the layers after it");
}

Tensors Operator::evaluate(const Evaluation& /*io*/) const { fail("the operator is not eager"); }
std::vector<Type> Operator::subgraph_inputs(const Operands& /*io*/) const { return {}; }

Vars attributes_to_inputs(Expansion& io, int since, int position,
                          std::initializer_list<std::string_view> attributes) {
  // A node that mixes the forms of two opsets is refused: to ignore a part would give a wrong
  // result.
  const Node& node = io.node();
  constexpr std::string_view way_out =
      "export the model again, or change its opset with onnx.version_converter";
  if (node.opset >= since) {
    for (const std::string_view name : attributes) {
      require(!node.attributes.has(name),
              "'{}' is an attribute, but from opset {} on it must be an input; {}", name, since,
              way_out);
    }
    return {};
  }
  for (int i = position; i < io.inputs(); ++i) {
    require(!io.has(i), "it has {} inputs, but before opset {} it takes {}; {}", io.inputs(), since,
            position, way_out);
  }
  Vars inputs;
  for (int i = 0; i < position; ++i) inputs.push_back(io[i]);
  Attributes rest = node.attributes;
  for (const std::string_view name : attributes) {
    Var& input = inputs.emplace_back();
    const Attribute* attribute = rest.find(name);
    if (attribute == nullptr) continue;
    if (const auto* real = std::get_if<float>(&attribute->value)) {
      input = scalar_like(io[0], *real);
    } else if (const auto* integer = std::get_if<Index>(&attribute->value)) {
      input = io.builder.constant(Tensor::of<Index>({}, {*integer}));
    } else {
      input = io.builder.ints(rest.ints(name));
    }
    rest.erase(name);
  }
  return io.builder.add(node.op, inputs, std::move(rest), io.outputs());
}

}  // namespace skerry::ops
