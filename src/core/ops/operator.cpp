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
Kernel Operator::prepare(Binding& /*io*/) const { fail("the operator has no kernel"); }
Vars Operator::expand(Expansion& /*io*/) const { fail("the operator has no expansion"); }
Vars Operator::gradient(Backward& /*io*/) const {
  fail("Skerry has no gradient for this operator; train only the layers after it");
}

Tensors Operator::evaluate(const Evaluation& /*io*/) const { fail("the operator is not eager"); }
std::vector<Type> Operator::subgraph_inputs(const Operands& /*io*/) const { return {}; }

}  // namespace skerry::ops
