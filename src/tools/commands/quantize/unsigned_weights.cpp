#include "tools/commands/quantize/unsigned_weights.h"

#include <set>

#include "core/graph/order.h"
#include "quantize/model/roles.h"

namespace skerry {
namespace {

/// Adds half of the range to each number.
template <class Signed, class Unsigned = std::make_unsigned_t<Signed>>
Tensor shifted(const Tensor& tensor) {
  constexpr int half = 1 << (8 * sizeof(Signed) - 1);
  std::vector<Unsigned> numbers;
  numbers.reserve(tensor.size());
  for (const Signed number : tensor.values<Signed>())
    numbers.push_back(static_cast<Unsigned>(number + half));
  return Tensor::of(tensor.shape(), numbers);
}

}  // namespace

void make_weights_unsigned(Graph& graph) {
  std::set<ValueId> weights;
  for (const Node& node : graph.nodes) {
    if (quantization::role_of(node.op).kind == quantization::Kind::layer)
      weights.insert(node.input(1));
  }
  for (Node& node : graph.nodes) {
    if (node.op != Op::DequantizeLinear || !weights.contains(node.output())) continue;
    const Value& steps = graph.values[node.input(0)];
    const DType dtype = steps.type.dtype;
    if (steps.role != Role::constant || (dtype != DType::i8 && dtype != DType::i16)) continue;
    for (const int i : {0, 2}) {
      const Value& old = graph.values[node.inputs.at(i)];
      node.inputs[i] = graph.add_constant(
          dtype == DType::i8 ? shifted<std::int8_t>(old.data) : shifted<std::int16_t>(old.data),
          old.name);
    }
  }
  prune(graph);
}

}  // namespace skerry
