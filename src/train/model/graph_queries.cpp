#include "train/model/graph_queries.h"

#include <algorithm>

namespace skerry::training {

ValueId find_value(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.values, name, &Value::name);
  return name.empty() || found == graph.values.end()
             ? no_value
             : static_cast<ValueId>(found - graph.values.begin());
}

bool is_float_constant(const Graph& graph, ValueId id) {
  return id != no_value && graph.values[id].role == Role::constant &&
         graph.values[id].data.dtype() == DType::f32;
}

bool is_convolution(const OpType& op) {
  return op.is_any_of({Op::Conv, Op::ConvTranspose, Op::ConvInteger, Op::QLinearConv,
                       Op::DeformConv, Op::FusedConv, Op::CausalConvWithState});
}

bool is_matrix_product(const OpType& op) {
  return op.is_any_of({Op::MatMul, Op::MatMulInteger, Op::QLinearMatMul, Op::GroupedMatMul,
                       Op::FusedMatMul, Op::MatMulIntegerToFloat, Op::MatMulNBits,
                       Op::DynamicQuantizeMatMul, Op::Gemm, Op::FusedGemm, Op::QGemm});
}

bool is_normalization(const OpType& op) {
  return op.is_any_of({Op::BatchNormalization, Op::GroupNormalization, Op::InstanceNormalization,
                       Op::LayerNormalization, Op::LpNormalization, Op::MeanVarianceNormalization,
                       Op::RMSNormalization, Op::SimplifiedLayerNormalization,
                       Op::SkipLayerNormalization, Op::SkipSimplifiedLayerNormalization,
                       Op::EmbedLayerNormalization});
}

bool is_recurrent(const OpType& op) { return op.is_any_of({Op::LSTM, Op::GRU, Op::RNN}); }

std::vector<int> find_producers(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    for (const ValueId id : graph.nodes[i].outputs) producers[id] = i;
  }
  return producers;
}

bool any_flagged(const ValueIds& ids, const std::vector<bool>& flags) {
  return std::ranges::any_of(ids, [&](ValueId id) { return id != no_value && flags[id]; });
}

std::vector<bool> reached_from(const Graph& graph, const ValueIds& sources) {
  std::vector<bool> reached(graph.values.size());
  for (const ValueId id : sources) reached[id] = true;
  for (const Node& node : graph.nodes) {
    if (!any_flagged(node.inputs, reached)) continue;
    for (const ValueId id : node.outputs) reached[id] = true;
  }
  return reached;
}

}  // namespace skerry::training
