#include "targets/common/source_model.h"

#include <algorithm>

namespace skerry {

bool converts_quantization(const Node& node) {
  return node.op.is_any_of({Op::QuantizeLinear, Op::DequantizeLinear, Op::DynamicQuantizeLinear,
                            Op::MicrosoftQuantizeLinear, Op::MicrosoftDequantizeLinear});
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    if (converts_quantization(node))
      return node.input(0) == no_value || graph.values[node.input(0)].role != Role::constant;
    return node.op.is_any_of({Op::ConvInteger, Op::MatMulInteger, Op::QLinearConv,
                              Op::QLinearMatMul, Op::QLinearAdd, Op::QLinearMul, Op::QLinearConcat,
                              Op::QLinearWhere, Op::QLinearAveragePool,
                              Op::QLinearGlobalAveragePool, Op::QLinearLeakyRelu,
                              Op::QLinearSigmoid, Op::QLinearSoftmax});
  });
}

void fix_shapes(Model& model) {
  for (std::size_t i = 0; i < model.info.inputs.size(); ++i) {
    const ValueInfo& input = model.info.inputs[i];
    if (!input.shape || input.sequence || input.optional) continue;
    Dims& dims = model.graph.values[model.graph.inputs[i]].type.dims.emplace();
    for (const Dimension& axis : *input.shape) dims.emplace_back(axis.size);
  }
}

}  // namespace skerry
