#include "formats/onnx_opsets.h"

#include <algorithm>
#include <array>

#include "base/convert.h"

namespace skerry::onnx {
namespace {

/// The first with a scale for each channel in QuantizeLinear.
constexpr int lowest_written = 13;

struct Change {
  int opset;
  std::string_view names;  ///< With a space before and after each
};

// clang-format off
constexpr auto new_forms = std::to_array<Change>({
    {9, " BatchNormalization MeanVarianceNormalization Scan "},
    {10, " Slice TopK "},
    {11, " Clip Pad "},
    {12, " Dropout "},
    {13, " Hardmax LogSoftmax ReduceSum Resize Softmax Split Squeeze Unsqueeze "},
    {16, " RoiAlign "},
    {18, " ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
         "ReduceSumSquare "},
    {20, " DFT GridSample "},
    {21, " GroupNormalization "},
});

/// Operators, and attributes as `Operator.attribute`.
constexpr auto additions = std::to_array<Change>({
    {14, " HardSwish Trilu BatchNormalization.training_mode Reshape.allowzero GRU.layout "
         "LSTM.layout RNN.layout "},
    {15, " Bernoulli CastLike Optional OptionalGetElement OptionalHasElement Shape.start Shape.end "},
    {16, " RoiAlign ScatterElements.reduction ScatterND.reduction "},
    {17, " BlackmanWindow HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT "
         "SequenceMap "},
    {18, " BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im Mish LpPool.ceil_mode "
         "LpPool.dilations Resize.antialias Resize.axes Resize.keep_aspect_ratio_policy "
         "Split.num_outputs "},
    {19, " DeformConv AveragePool.dilations Cast.saturate QuantizeLinear.saturate "},
    {20, " AffineGrid DFT Gelu GridSample RegexFullMatch StringConcat StringSplit "},
    {21, " GroupNormalization DequantizeLinear.block_size QuantizeLinear.block_size "
         "QuantizeLinear.output_dtype "},
    {23, " Attention RMSNormalization RotaryEmbedding DequantizeLinear.output_dtype "
         "QuantizeLinear.precision "},
    {24, " Swish TensorScatter Cast.round_mode "},
    {26, " BitCast CumProd "},
    {27, " CausalConvWithState LinearAttention "},
    {28, " SwiGLU SpaceToDepth.mode "},
    {29, " Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack "},
});
// clang-format on

int opset_of(std::span<const Change> changes, std::string_view name) {
  const std::string word = format(" {} ", name);
  for (const auto& [opset, names] : changes) {
    if (names.find(word) != names.npos) return opset;
  }
  return 0;
}

/// Before opset 18, these take their axes as an attribute.
bool is_late_reduction(const Node& node) { return newest_form_since(node.op) == 18; }

/// The axes for that attribute, of which none means all; or nothing if it cannot say the same.
std::optional<Ints> fixed_axes(const Graph& graph, const Node& reduction) {
  Ints axes;
  if (reduction.input(1) != no_value) {
    Value value = graph.values[reduction.input(1)];
    if (value.role != Role::constant) return std::nullopt;
    axes = to_ints(value.owned_data());
  }
  if (axes.empty() && reduction.attributes.flag("noop_with_empty_axes")) return std::nullopt;
  return axes;
}

/// For an operand of QuantizeLinear or DequantizeLinear.
int lowest_opset_to_quantize(DType dtype) {
  switch (dtype) {
    case DType::undefined:
    case DType::f32:
    case DType::i8:
    case DType::u8:
    case DType::i32: return lowest_written;
    default: return is_float(dtype) ? 19 : 21;
  }
}

int lowest_opset(const Graph& graph, const Node& node) {
  require(!node.op.starts_with("skerry."), "{} is not an operator of ONNX", describe(node));
  require(
      node.opset >= newest_form_since(node.op),
      "{} has the form of opset {}, which Skerry cannot bring up to date; export the model with "
      "opset {} or later",
      describe(node), node.opset, newest_form_since(node.op));
  int opset = opset_of(additions, node.op);
  for (const auto& [name, value] : node.attributes) {
    opset = std::max(opset, opset_of(additions, format("{}.{}", node.op, name)));
    if (const auto* body = std::get_if<Subgraph>(&value))
      opset = std::max(opset, onnx::lowest_opset(**body));
  }
  if (is_late_reduction(node) && !fixed_axes(graph, node)) opset = std::max(opset, 18);
  if (node.op == "Pad" && node.input(3) != no_value) opset = std::max(opset, 18);
  if (node.op == "QuantizeLinear" || node.op == "DequantizeLinear") {
    for (const ValueId id : node.inputs) {
      if (id == no_value) continue;
      opset = std::max(opset, lowest_opset_to_quantize(graph.values[id].type.dtype));
    }
  }
  return opset;
}

}  // namespace

int newest_form_since(std::string_view op) { return opset_of(new_forms, op); }

int lowest_opset(const Graph& graph) {
  int opset = lowest_written;
  for (const Node& node : graph.nodes) opset = std::max(opset, lowest_opset(graph, node));
  return opset;
}

void spell_for_opset(Graph& graph, int opset) {
  for (Node& node : graph.nodes) {
    if (opset < 18 && is_late_reduction(node)) {
      Ints axes = fixed_axes(graph, node).value_or(Ints());
      if (!axes.empty()) node.attributes.set({"axes", std::move(axes)});
      node.attributes.erase("noop_with_empty_axes");
      node.inputs.resize(1);
    }
    if (opset >= 18 && node.op == "Split" && node.input(1) == no_value)
      node.attributes.set({"num_outputs", static_cast<Index>(node.outputs.size())});
  }
}

int ir_version_for(int opset) {
  constexpr std::array first_opsets = {15, 19, 21, 23, 24, 25, 28};  // Of versions 8 and up
  return 7 + static_cast<int>(std::ranges::upper_bound(first_opsets, opset) - first_opsets.begin());
}

}  // namespace skerry::onnx
