#include "core/onnx/opsets.h"

#include <algorithm>
#include <array>

#include "core/base/dtype.h"

namespace skerry::onnx {
namespace {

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
    {16, " GridSample ScatterElements.reduction ScatterND.reduction "},
    {17, " BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT "
         "SequenceMap "},
    {18, " BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im Mish LpPool.ceil_mode "
         "LpPool.dilations Resize.antialias Resize.axes Resize.keep_aspect_ratio_policy "
         "Split.num_outputs "},
    {19, " DeformConv AveragePool.dilations Cast.saturate QuantizeLinear.saturate "},
    {20, " AffineGrid Gelu RegexFullMatch StringConcat StringSplit "},
    {21, " GroupNormalization DequantizeLinear.block_size QuantizeLinear.block_size "
         "QuantizeLinear.output_dtype "},
    {23, " Attention RMSNormalization RotaryEmbedding DequantizeLinear.output_dtype "
         "QuantizeLinear.precision "},
    {24, " Swish TensorScatter Cast.round_mode "},
    {26, " BitCast CumProd "},
    {27, " CausalConvWithState LinearAttention Range.stash_type "},
    {28, " SwiGLU SpaceToDepth.mode "},
    {29, " DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack "
         "HammingWindow.alpha HammingWindow.beta MeanVarianceNormalization.epsilon "},
});

constexpr auto new_types = std::to_array<Change>({
    {19, " float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz "},
    {21, " uint4 int4 "},
    {23, " float4_e2m1fn "},
    {24, " float8_e8m0fnu "},
    {25, " uint2 int2 "},
});
// clang-format on

int opset_of(std::span<const Change> changes, std::string_view name) {
  const std::string word = format(" {} ", name);
  for (const auto& [opset, names] : changes) {
    if (names.find(word) != names.npos) return opset;
  }
  return 0;
}

/// The opset that let `op` take an older type.
int opset_of(const OpType& op, DType dtype) {
  const bool has_16_bits = dtype == DType::i16 || dtype == DType::u16;
  if (op == Op::QuantizeLinear || op == Op::DequantizeLinear)
    return has_16_bits ? 21 : is_half(dtype) ? 19 : 0;
  if (op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div)
    return has_16_bits || dtype == DType::i8 || dtype == DType::u8 ? 14 : 0;
  if (op == Op::Relu) return is_integer(dtype) ? 14 : 0;
  if (op == Op::Equal) return dtype == DType::string ? 19 : 0;
  if (op == Op::ReduceMax || op == Op::ReduceMin) return dtype == DType::boolean ? 20 : 0;
  if (op == Op::IsInf) return is_half(dtype) ? 20 : 0;
  return op == Op::QLinearMatMul && is_half(dtype) ? 21 : 0;
}

/// For what the tables cannot tell: inputs that came later, and new values of old attributes.
int opset_of_form(const Graph& graph, const Node& node) {
  const OpType& op = node.op;
  const Attributes& a = node.attributes;
  if (newest_form_since(op) == 18)  // The reductions that took their axes as an attribute
    return node.input(1) != no_value || a.has("noop_with_empty_axes") ? 18 : 0;
  if (op == Op::Pad) return a.text("mode", "") == "wrap" ? 19 : node.input(3) != no_value ? 18 : 0;
  if (op == Op::Resize)
    return a.text("coordinate_transformation_mode", "") == "half_pixel_symmetric" ? 19 : 0;
  if (op == Op::ScatterElements || op == Op::ScatterND) {
    const std::string reduction = a.text("reduction", "");
    return reduction == "mean" ? 29 : reduction == "max" || reduction == "min" ? 18 : 0;
  }
  // Before opset 22, shape inference counts the window that runtimes drop.
  if (std::ranges::any_of(last_windows(graph, node), &LastWindow::is_dropped)) return 22;
  if (op == Op::RoiAlign) return node.opset >= 16 ? 16 : 0;
  if (op == Op::DFT) {
    const bool gives_reals = a.flag("inverse") && a.flag("onesided");
    return a.has("axis") && node.input(2) == no_value && !gives_reals ? 0 : 20;
  }
  if (op != Op::GridSample) return 0;
  const std::string mode = a.text("mode", "");
  return graph.values[node.input(0)].type.rank() != 4 || mode == "linear" || mode == "cubic" ? 20
                                                                                             : 0;
}

}  // namespace

int newest_form_since(const OpType& op) { return opset_of(new_forms, op.name()); }

int first_opset_with(const OpType& op) {
  return std::max(lowest_written_opset, opset_of(additions, op.name()));
}

int opset_as_it_stands(const Graph& graph, const Node& node) {
  int opset = std::max(first_opset_with(node.op), opset_of_form(graph, node));
  for (const Attribute& attribute : node.attributes)
    opset = std::max(opset, opset_of(additions, format("{}.{}", node.op, attribute.name)));
  for (const ValueIds* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) {
      const DType dtype = id == no_value ? DType::undefined : graph.values[id].type.dtype;
      opset = std::max({opset, opset_of(new_types, name_of(dtype)), opset_of(node.op, dtype)});
    }
  }
  return opset;
}

std::vector<LastWindow> last_windows(const Graph& graph, const Node& node) {
  const Attributes& a = node.attributes;
  if (!node.op.name().ends_with("Pool") || !a.flag("ceil_mode") ||
      a.text("auto_pad", "NOTSET") != "NOTSET")
    return {};
  const Type& input = graph.values[node.input(0)].type;
  const Ints kernel = a.ints("kernel_shape");
  if (input.rank() != std::ssize(kernel) + 2) return {};
  const auto number = [&](std::string_view name, std::size_t i, Index fallback) {
    const Ints list = a.ints(name);
    return i < list.size() ? list[i] : fallback;
  };
  std::vector<LastWindow> windows;
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    const Index stride = number("strides", i, 1);
    const Index end = (*input.dims)[i + 2].value_or(-1);
    if (end < 0 || stride < 1) return {};
    const Index before = number("pads", i, 0);
    const Index reach = (kernel[i] - 1) * number("dilations", i, 1) + 1;
    const Index room = before + end + number("pads", kernel.size() + i, 0) - reach;
    const Index start = room <= 0 ? 0 : divide_up(room, stride) * stride;
    windows.push_back({start - room, start > room && start >= before + end});
  }
  return windows;
}

int ir_version_for(int opset) {
  constexpr std::array first_opsets = {15, 19, 21, 23, 24, 25, 28};  // Of versions 8 and up
  return 7 + static_cast<int>(std::ranges::upper_bound(first_opsets, opset) - first_opsets.begin());
}

}  // namespace skerry::onnx
