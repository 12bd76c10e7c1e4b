#include "quantize/place/exclusions.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"

namespace skerry::quantization {
namespace {

/// An input with this many values and no negative one is taken to hold pixels or the like.
constexpr Index convincing_count = 10'000;

bool is_even(const Tensor& exponents) {
  return exponents.has_value() &&
         std::ranges::all_of(to_doubles(exponents), [](double x) { return std::fmod(x, 2) == 0; });
}

/// `known` holds the answer for the node's inputs.
bool gives_no_negatives(const Graph& graph, const Node& node, const std::vector<bool>& known) {
  const OpType& op = node.op;
  const bool always = op.is_any_of({Op::Abs, Op::Acos, Op::Cosh, Op::Exp, Op::HardSigmoid,
                                    Op::ReduceL1, Op::ReduceL2, Op::ReduceSumSquare, Op::Relu,
                                    Op::Sigmoid, Op::Softmax, Op::Softplus, Op::Sqrt});
  const bool is_like_all_inputs =
      op.is_any_of({Op::Add, Op::Concat, Op::Conv, Op::ConvTranspose, Op::Div, Op::MatMul, Op::Mean,
                    Op::Min, Op::Mul, Op::Sum});
  const bool keeps_sign =
      op.is_any_of({Op::Asin, Op::Asinh, Op::Atan, Op::Cast, Op::Ceil, Op::Elu, Op::Erf, Op::Floor,
                    Op::Gelu, Op::HardSwish, Op::LeakyRelu, Op::Mish, Op::PRelu, Op::Reciprocal,
                    Op::Round, Op::Sinh, Op::Softsign, Op::Tanh});
  const bool pools_or_picks = role_of(op).kind == Kind::moves ||
                              op.is_any_of({Op::AveragePool, Op::CumSum, Op::GatherElements,
                                            Op::GatherND, Op::GlobalAveragePool, Op::ReduceMean,
                                            Op::ReduceProd, Op::ReduceSum, Op::TopK});
  const auto holds = [&](ValueId id) { return id == no_value || known[id]; };
  const ValueId x = node.input(0);
  if (always || (op == Op::Mul && x == node.input(1))) return true;
  if (is_like_all_inputs) return std::ranges::all_of(node.inputs, holds);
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
  return (keeps_sign || pools_or_picks) && holds(x);
}

}  // namespace

std::vector<bool> find_never_negative(const Network& network) {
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
      const TensorStats& input = network.stats[id];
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
