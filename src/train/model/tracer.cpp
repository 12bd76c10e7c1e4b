#include "train/model/tracer.h"

#include "core/base/mapped.h"
#include "core/platform/cpu.h"

namespace skerry::training {

ShapeTracer::ShapeTracer(const Graph& graph, const std::vector<Type>& inputs)
    : graph_(graph),
      host_(make_cpu_backend(default_isa(), pool_)),
      settings_{.host = *host_, .optimize = false},
      rewriter_(copy_, settings_) {
  for (std::size_t i = 0; i < inputs.size(); ++i)
    vars_[graph.inputs[i]] = rewriter_.input({}, inputs[i]);
}

Var ShapeTracer::operator[](ValueId id) {
  if (id == no_value) return {};
  Var& var = vars_[id];
  if (var) return var;
  // No shape follows from a weight's elements, and to fold them would take time.
  const Value& value = graph_.values[id];
  const bool is_small =
      value.role == Role::constant &&
      (value.data.size() <= max_tracked_elements || value.type.dtype == DType::i64);
  return var = is_small ? rewriter_.var(copy_.add_value(value)) : rewriter_.input({}, value.type);
}

Shape ShapeTracer::shape(ValueId id) {
  if (id == no_value) return {};
  const std::optional<Dims>& dims = (*this)[id].type().dims;
  return dims && all_known(*dims) ? to_shape(*dims) : Shape();
}

void ShapeTracer::add(const Node& node) {
  Node copy = node;
  for (ValueId& id : copy.inputs) id = (*this)[id].id;
  const Vars outputs = rewriter_.add(std::move(copy), static_cast<int>(node.outputs.size()));
  for (std::size_t i = 0; i < outputs.size(); ++i) vars_[node.outputs[i]] = outputs[i];
}

std::vector<Type> types_of(std::span<const Tensor> tensors) {
  return mapped(tensors, [](const Tensor& t) { return t.has_value() ? type_of(t) : Type(); });
}

}  // namespace skerry::training
