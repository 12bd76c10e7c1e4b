#include "core/passes/quantized/match_layer.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/ops/lowered/integers.h"

namespace skerry::passes {
namespace {

/// The elements of a constant of numbers. Empty for any other value.
std::vector<double> numbers_in(const Graph& graph, ValueId id) {
  if (id == no_value || graph.values[id].role != Role::constant) return {};
  Value value = graph.values[id];
  const DType dtype = value.type.dtype;
  return is_float(dtype) || is_integer(dtype) ? to_doubles(value.owned_data())
                                              : std::vector<double>();
}

/// It also holds before types are inferred.
DType quantized_type(const Graph& graph, const Node& node) {
  const DType known = graph.values[is_quantize(node) ? node.output() : node.input(0)].type.dtype;
  if (known != DType::undefined) return known;
  if (node.input(2) != no_value) return graph.values[node.input(2)].type.dtype;
  const Index code = node.attributes.integer("output_dtype", 0);
  return code == 0 ? DType::u8 : dtype_from_onnx(code);
}

/// The axis along which the parameters vary, counted from the end if it is negative. Those of a
/// lowered node broadcast, so they may vary along several axes, and then there is none.
std::optional<Index> quantized_axis(const Graph& graph, const Node& node) {
  if (!node.lowered) return node.attributes.integer("axis", 1);
  std::optional<Index> found;
  for (const ValueId id : {node.input(1), node.input(2)}) {
    const Shape& shape = graph.values[id].data.shape();
    for (Index axis = -std::ssize(shape); axis < 0; ++axis) {
      if (shape.end()[axis] == 1) continue;
      if (found.value_or(axis) != axis) return std::nullopt;
      found = axis;
    }
  }
  return found;
}

/// What `add` adds to `y`, if that is a bias. Else no value.
ValueId match_bias(const Graph& graph, const Wiring& wiring, const Node& add, ValueId y,
                   Index channels) {
  if (add.op != Op::Add || channels == 0) return no_value;
  const ValueId addend = add.input(add.input(0) == y ? 1 : 0);
  const auto integers = match_dequantize(graph, wiring.producer(addend));
  const Value& value = graph.values[integers ? integers->id : addend];
  if (value.role != Role::constant) return no_value;
  const Tensor& bias = value.data;
  const bool is_row =
      bias.size() == 1 || (bias.size() == channels && bias.shape().back() == channels);
  return is_row && bias.rank() <= std::max(graph.values[y].type.rank(), 1) ? addend : no_value;
}

}  // namespace

bool is_quantize(const Node& node) {
  return node.op.is_any_of({Op::QuantizeLinear, Op::MicrosoftQuantizeLinear}) ||
         ops::as<ops::Quantize>(node) != nullptr;
}

bool is_dequantize(const Node& node) {
  return node.op.is_any_of({Op::DequantizeLinear, Op::MicrosoftDequantizeLinear}) ||
         ops::as<ops::Dequantize>(node) != nullptr;
}

std::optional<QuantParams> quant_params_of(const Graph& graph, const Node& node) {
  if ((!is_quantize(node) && !is_dequantize(node)) || node.input(0) == no_value ||
      node.output() == no_value) {
    return std::nullopt;
  }
  const std::vector<double> scales = numbers_in(graph, node.input(1));
  const std::vector<double> zero_points =
      node.input(2) == no_value ? std::vector<double>{0} : numbers_in(graph, node.input(2));
  const auto is_int = [](double x) { return numeric_cast<int>(x) == x; };
  const auto [fewer, more] = std::minmax({scales.size(), zero_points.size()});
  if (fewer == 0 || (fewer != 1 && fewer != more) || !std::ranges::all_of(zero_points, is_int))
    return std::nullopt;
  QuantParams quant = {.dtype = quantized_type(graph, node),
                       .scales = {scales.begin(), scales.end()},
                       .zero_points = {zero_points.begin(), zero_points.end()},
                       .block_size = node.attributes.integer("block_size", 0)};
  if (quant.is_per_tensor()) return quant;
  const std::optional<Index> axis = quantized_axis(graph, node);
  if (!axis) return std::nullopt;
  const int rank = graph.values[node.input(0)].type.rank();
  quant.axis = static_cast<int>(*axis < 0 ? *axis + rank : *axis);
  return quant;
}

std::optional<QuantizedValue> match_dequantize(const Graph& graph, const Node* producer) {
  if (producer == nullptr || !is_dequantize(*producer)) return std::nullopt;
  std::optional<QuantParams> quant = quant_params_of(graph, *producer);
  if (!quant) return std::nullopt;
  return QuantizedValue{producer->input(0), std::move(*quant)};
}

int output_channel_axis(const OpType& op, const Attributes& attributes) {
  const bool is_transposed = op == Op::Gemm && attributes.flag("transB");
  return is_transposed || op.is_any_of({Op::Conv, Op::ConvInteger}) ? 0 : 1;
}

std::optional<QuantizedValue> match_weights(const Graph& graph, const Node& layer,
                                            const Node* producer) {
  std::optional<QuantizedValue> weights = match_dequantize(graph, producer);
  if (!weights || graph.values[weights->id].role != Role::constant) return std::nullopt;
  const QuantParams& quant = weights->quant;
  const bool is_per_channel =
      quant.block_size == 0 && quant.axis == output_channel_axis(layer.op, layer.attributes);
  return quant.is_per_tensor() || is_per_channel ? weights : std::nullopt;
}

Clamp Clamp::then(Clamp next) const {
  return {std::clamp(low, next.low, next.high), std::clamp(high, next.low, next.high)};
}

std::optional<Clamp> match_clamp(const Graph& graph, const Node& node) {
  if (node.op == Op::Relu) return Clamp{.low = 0};
  if (node.op != Op::Clip) return std::nullopt;
  Clamp clamp;
  for (const int i : {1, 2}) {
    if (node.input(i) == no_value) continue;
    const std::vector<double> bound = numbers_in(graph, node.input(i));
    if (bound.size() != 1) return std::nullopt;
    (i == 1 ? clamp.low : clamp.high) = static_cast<float>(bound[0]);
  }
  return clamp.low <= clamp.high ? std::optional(clamp) : std::nullopt;
}

MatchedEpilogue match_epilogue(const Graph& graph, const Wiring& wiring, ValueId y,
                               Index bias_channels, FunctionRef<bool(const Node&)> accepts) {
  MatchedEpilogue found;
  for (const Node* next = wiring.sole_reader(y); next != nullptr && accepts(*next);
       next = wiring.sole_reader(y)) {
    if (auto quant = is_quantize(*next) ? quant_params_of(graph, *next) : std::nullopt) {
      found.quantize = next;
      found.result = {next->output(), std::move(*quant)};
      return found;
    }
    if (const std::optional<Clamp> clamp = match_clamp(graph, *next)) {
      found.clamp = found.clamp.then(*clamp);
    } else {
      const ValueId bias = match_bias(graph, wiring, *next, y, bias_channels);
      if (bias == no_value) break;
      found.bias = bias;
    }
    bias_channels = 0;  // A bias can only come first
    found.nodes.push_back(next);
    y = next->output();
  }
  found.result = {y, {graph.values[y].type.dtype}};
  return found;
}

}  // namespace skerry::passes
