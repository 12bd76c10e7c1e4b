#include "core/graph/names.h"
#include "core/passes/match.h"
#include "core/passes/portable/portable.h"
#include "quantize/model/roles.h"
#include "targets/common/source_model.h"
#include "targets/offload/compiler/rewrites.h"

namespace skerry::offload {
namespace {

using namespace passes;

/// Dequantizes input `i`. The next two inputs are its scale and zero point.
Var real_input(Rewriter& r, const Node& node, int i, Index axis = 0) {
  return call(Op::DequantizeLinear, {r.in(node, i), r.in(node, i + 1), r.in(node, i + 2)},
              {{"axis", axis}});
}

/// Quantizes `y` with the scale at input `i` and the zero point after it.
Vars quantized(Rewriter& r, const Node& node, Var y, int i) {
  const Var zero = r.in(node, i + 1) ? r.in(node, i + 1) : scalar_like(r.out(node), 0);
  return {call(Op::QuantizeLinear, {y, r.in(node, i), zero})};
}

/// Dequantizes a layer's bias, whose scale is the input's times the weights'.
Var real_bias(Rewriter& r, const Node& node, int i) {
  if (!r.in(node, i)) return {};
  return call(Op::DequantizeLinear, {r.in(node, i), r.in(node, 1) * r.in(node, 4)}, {{"axis", 0}});
}

Vars spelled_out(Rewriter& r, const Node& node) {
  constexpr std::string_view prefix = "com.microsoft.QLinear";
  const OpType op(node.op.name().starts_with(prefix) ? node.op.name().substr(prefix.size()) : "");
  Attributes a = node.attributes;
  if (node.op == Op::QLinearConv) {
    const Vars inputs = {real_input(r, node, 0), real_input(r, node, 3), real_bias(r, node, 8)};
    return quantized(r, node, call(Op::Conv, inputs, a), 6);
  }
  if (node.op == Op::QLinearMatMul && product(r.in(node, 1).dims()) == 1 &&
      r.in(node, 4).rank() <= 1 && product(r.in(node, 6).dims()) == 1) {
    const Var y = call(Op::MatMul, {real_input(r, node, 0), real_input(r, node, 3, -1)});
    return quantized(r, node, y, 6);
  }
  if (node.op == Op::QGemm && r.in(node, 7) && a.real("alpha", 1) == 1 &&
      (!r.in(node, 6) || r.in(node, 6).rank() == 1)) {
    const Var weights = real_input(r, node, 3, a.flag("transB") ? 0 : 1);
    const Var y = call(Op::Gemm, {real_input(r, node, 0), weights, real_bias(r, node, 6)}, a);
    return quantized(r, node, y, 7);
  }
  if (op == Op::Add || op == Op::Mul)
    return quantized(r, node, call(op, {real_input(r, node, 0), real_input(r, node, 3)}), 6);
  if (op == Op::Concat) {
    Vars parts;
    for (int i = 2; i < std::ssize(node.inputs); i += 3) parts.push_back(real_input(r, node, i));
    return quantized(r, node, concat(parts, a.integer("axis")), 0);
  }
  const Index axis = a.integer("axis", -1);
  const bool is_plain_softmax = op == Op::Softmax && (a.integer("opset") >= 13 || axis == -1 ||
                                                      axis == r.in(node, 0).rank() - 1);
  const bool is_plain_pool =
      op.is_any_of({Op::AveragePool, Op::GlobalAveragePool}) && !a.flag("channels_last");
  if (op != Op::Sigmoid && op != Op::LeakyRelu && !is_plain_softmax && !is_plain_pool) return {};
  a.erase("opset");
  a.erase("channels_last");
  return quantized(r, node, call(op, {real_input(r, node, 0)}, a), 3);
}

bool only_moves(const Node& node) {
  return quantization::role_of(node.op).kind == quantization::Kind::moves &&
         node.outputs.size() == 1 && node.op != Op::Pad && node.op != Op::Resize;
}

/// A node that only moves data keeps its input's scale, but a model need not say so. This makes it
/// explicit, with a DequantizeLinear before the node and a QuantizeLinear after it.
Vars with_scale(Rewriter& r, const Node& node, const std::set<ValueId>& rounded) {
  const Node* source = only_moves(node) ? r.producer(r.in(node, 0)) : nullptr;
  if (source == nullptr || !converts_quantization(*source) || !r.in(*source, 2) ||
      source->op == Op::DynamicQuantizeLinear || product(r.in(*source, 1).dims()) != 1 ||
      rounded.contains(node.output())) {
    return {};
  }
  const auto convert = [scale = r.in(*source, 1), zero = r.in(*source, 2)](Op op, Var x) {
    return call(op, {x, scale, zero});
  };
  const bool moves_integers = source->op == Op::QuantizeLinear;
  Vars inputs = r.inputs_of(node);
  if (moves_integers) inputs[0] = convert(Op::DequantizeLinear, inputs[0]);
  const Var moved = rebuild(r, node, inputs, node.attributes, Rewriter::Again::no)[0];
  const Var y = convert(Op::QuantizeLinear, moved);
  return {moves_integers ? y : convert(Op::DequantizeLinear, y)};
}

}  // namespace

std::vector<Rewrite> rewrite_as_qdq(Graph& graph, const PassOptions& settings) {
  std::set<ValueId> rounded;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::QuantizeLinear) rounded.insert(node.input(0));
  }
  std::vector<Rewrite> done;
  Rewriter(graph, settings, normalize_openly).sweep([&](Rewriter& r, const Node& node) {
    if (node.inputs.empty() || node.inputs[0] == no_value) return Vars();
    Vars outputs = spelled_out(r, node);
    if (outputs.empty()) return with_scale(r, node, rounded);
    done.push_back({node.name, node.op.text(), "between DequantizeLinear and QuantizeLinear"});
    return outputs;
  });
  // The first new node inherited the old node's name. Give that name to the operator, not to a
  // conversion.
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    if (!converts_quantization(node)) names.insert(node.name);
  }
  for (Node& node : graph.nodes) {
    if (converts_quantization(node) && names.contains(node.name)) node.name += "_" + node.op.text();
  }
  name_uniquely(graph);
  return done;
}

}  // namespace skerry::offload
