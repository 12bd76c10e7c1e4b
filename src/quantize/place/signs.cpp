#include "quantize/place/signs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/convert.h"

namespace skerry::quantization {
namespace {

/// So many values of an input without a negative one are taken for pixels or the like.
constexpr Index convincing_count = 10'000;

bool is_even(const Tensor& exponents) {
  return exponents.has_value() &&
         std::ranges::all_of(to_doubles(exponents), [](double x) { return std::fmod(x, 2) == 0; });
}

/// `known` holds the answer for the node's inputs.
bool gives_no_negatives(const Graph& graph, const Node& node, const std::vector<bool>& known) {
  using Names = std::set<OpType>;
  static const Names always = {Op::Abs,         Op::Acos,     Op::Cosh,     Op::Exp,
                               Op::HardSigmoid, Op::ReduceL1, Op::ReduceL2, Op::ReduceSumSquare,
                               Op::Relu,        Op::Sigmoid,  Op::Softmax,  Op::Softplus,
                               Op::Sqrt};
  static const Names like_first_input = {Op::Asin,
                                         Op::Asinh,
                                         Op::Atan,
                                         Op::AveragePool,
                                         Op::Cast,
                                         Op::Ceil,
                                         Op::CumSum,
                                         Op::Elu,
                                         Op::Erf,
                                         Op::Floor,
                                         Op::GatherElements,
                                         Op::GatherND,
                                         Op::Gelu,
                                         Op::GlobalAveragePool,
                                         Op::HardSwish,
                                         Op::LeakyRelu,
                                         Op::Mish,
                                         Op::PRelu,
                                         Op::Reciprocal,
                                         Op::ReduceMean,
                                         Op::ReduceProd,
                                         Op::ReduceSum,
                                         Op::Round,
                                         Op::Sinh,
                                         Op::Softsign,
                                         Op::Tanh,
                                         Op::TopK};
  static const Names like_all_inputs = {Op::Add, Op::Concat, Op::Conv, Op::ConvTranspose,
                                        Op::Div, Op::MatMul, Op::Mean, Op::Min,
                                        Op::Mul, Op::Sum};
  const auto holds = [&](ValueId id) { return id == no_value || known[id]; };
  const OpType& op = node.op;
  const ValueId x = node.input(0);
  if (always.contains(op) || (op == Op::Mul && x == node.input(1))) return true;
  if (like_all_inputs.contains(op)) return std::ranges::all_of(node.inputs, holds);
  if (op == Op::Max) return std::ranges::any_of(node.inputs, holds);
  if (op == Op::Clip) {
    const ValueId low = node.input(1);
    return (holds(x) || (low != no_value && known[low])) && holds(node.input(2));
  }
  if (op == Op::Pow) {
    const Value& exponent = graph.values[node.input(1)];
    return holds(x) || (exponent.role == Role::constant && is_even(exponent.data));
  }
  if (op == Op::Pad) return holds(x) && holds(node.input(2));
  if (op == Op::Resize && (node.attributes.text("mode", "nearest") == "cubic" ||
                           node.attributes.real("extrapolation_value", 0) < 0)) {
    return false;
  }
  return (like_first_input.contains(op) || role_of(op).kind == Kind::moves) && holds(x);
}

}  // namespace

std::vector<bool> find_never_negative(const Network& network, const Observations& seen) {
  const Graph graph = network.current();
  std::vector<bool> known(graph.values.size());
  for (std::size_t id = 0; id < known.size(); ++id) {
    const Value& value = graph.values[id];
    const DType dtype = value.type.dtype;
    if (dtype != DType::f32) {
      known[id] = dtype == DType::u8 || dtype == DType::u16 || dtype == DType::boolean;
    } else if (value.role == Role::constant) {
      known[id] = value.data.has_value() && range_of(value.data.values<float>()).min >= 0;
    } else if (value.role == Role::input) {
      // Zeros alone, such as a first recurrent state, say nothing of the sign.
      const Seen& input = seen[id];
      known[id] = input.count >= convincing_count && input.range.min >= 0 && input.range.max > 0;
    }
  }
  for (const Node& node : graph.nodes) {
    if (!gives_no_negatives(graph, node, known)) continue;
    for (const ValueId id : node.outputs) {
      if (id != no_value && graph.values[id].type.dtype == DType::f32) known[id] = true;
    }
  }
  known.resize(network.graph.values.size());
  return known;
}

}  // namespace skerry::quantization
