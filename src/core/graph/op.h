#pragma once

#include <compare>
#include <initializer_list>
#include <string>

#include "core/base/error.h"

// The operators that code refers to by kind. A new operator needs a place here only once a rule or
// an expansion names it. `Y` is for those of other domains.
// clang-format off
#define SKERRY_OPS(X, Y) \
  X(Abs) X(Acos) X(Acosh) X(Add) X(AffineGrid) X(And) X(ArgMax) X(ArgMin) X(Asin) X(Asinh) \
  X(Atan) X(Atanh) X(Attention) X(AveragePool) X(BatchNormalization) X(BitShift) X(BitwiseAnd) \
  X(BitwiseOr) X(BitwiseXor) X(BlackmanWindow) X(Cast) X(CastLike) X(CausalConvWithState) \
  X(Ceil) X(Celu) X(CenterCropPad) X(Clip) X(Concat) X(ConcatFromSequence) X(Constant) \
  X(ConstantOfShape) X(Conv) X(ConvInteger) X(ConvTranspose) X(Cos) X(Cosh) X(CumSum) X(DFT) \
  X(DeformConv) X(DepthToSpace) X(DequantizeLinear) X(Div) X(Dropout) X(DynamicQuantizeLinear) \
  X(Einsum) X(Elu) X(Equal) X(Erf) X(Exp) X(Expand) X(Expm1) X(EyeLike) X(Flatten) X(Floor) \
  X(GRU) X(Gather) X(GatherElements) X(GatherND) X(Gelu) X(Gemm) X(GlobalAveragePool) \
  X(GlobalLpPool) X(GlobalMaxPool) X(Greater) X(GreaterOrEqual) X(GridSample) \
  X(GroupNormalization) X(GroupedMatMul) X(HammingWindow) X(HardSigmoid) X(HardSwish) X(Hardmax) \
  X(Identity) X(If) X(InstanceNormalization) X(IsInf) X(IsNaN) X(LSTM) X(LayerNormalization) \
  X(LeakyRelu) X(Less) X(LessOrEqual) X(LinearAttention) X(Log) X(Log1p) X(LogSoftmax) X(Loop) \
  X(LpNormalization) X(LpPool) X(MatMul) X(MatMulInteger) X(Max) X(MaxPool) X(Mean) \
  X(MeanVarianceNormalization) X(Min) X(Mish) X(Mul) X(Neg) X(NegativeLogLikelihoodLoss) \
  X(NonZero) X(Not) X(Optional) X(Or) X(PRelu) X(Pad) X(Pow) X(QLinearConv) X(QLinearMatMul) \
  X(QuantizeLinear) X(RMSNormalization) X(RNN) X(RandomNormal) X(RandomNormalLike) X(Range) \
  X(Reciprocal) X(ReduceL1) X(ReduceL2) X(ReduceMax) X(ReduceMean) X(ReduceMin) X(ReduceProd) \
  X(ReduceSum) X(ReduceSumSquare) X(Relu) X(Reshape) X(Resize) X(ReverseSequence) X(RoiAlign) \
  X(RotaryEmbedding) X(Round) X(Scan) X(Scatter) X(ScatterElements) X(ScatterND) X(Selu) \
  X(SequenceAt) X(SequenceConstruct) X(SequenceEmpty) X(SequenceErase) X(SequenceInsert) \
  X(SequenceLength) X(Shape) X(Sigmoid) X(Sign) X(SimplifiedLayerNormalization) X(Sin) X(Sinh) \
  X(Size) X(Slice) X(Softmax) X(SoftmaxCrossEntropyLoss) X(Softplus) X(Softsign) X(SpaceToDepth) \
  X(Split) X(SplitToSequence) X(Sqrt) X(Squeeze) X(Sub) X(Sum) X(SwiGLU) X(Swish) X(Tan) X(Tanh) \
  X(ThresholdedRelu) X(Tile) X(TopK) X(Transpose) X(Trilu) X(Unpack) X(Unsqueeze) X(Upsample) \
  X(Where) X(Xor) \
  Y(AdamWOptimizer, "com.microsoft.AdamWOptimizer") \
  Y(MicrosoftAttention, "com.microsoft.Attention") \
  Y(BatchNormInternal, "com.microsoft.BatchNormInternal") Y(BiasGelu, "com.microsoft.BiasGelu") \
  Y(ConvGrad, "com.microsoft.ConvGrad") \
  Y(MicrosoftDequantizeLinear, "com.microsoft.DequantizeLinear") \
  Y(DynamicQuantizeLSTM, "com.microsoft.DynamicQuantizeLSTM") \
  Y(DynamicQuantizeMatMul, "com.microsoft.DynamicQuantizeMatMul") \
  Y(EmbedLayerNormalization, "com.microsoft.EmbedLayerNormalization") \
  Y(FastGelu, "com.microsoft.FastGelu") Y(FusedConv, "com.microsoft.FusedConv") \
  Y(FusedGemm, "com.microsoft.FusedGemm") Y(FusedMatMul, "com.microsoft.FusedMatMul") \
  Y(InplaceClipGradNorm, "com.microsoft.InplaceClipGradNorm") \
  Y(MatMulIntegerToFloat, "com.microsoft.MatMulIntegerToFloat") \
  Y(MatMulNBits, "com.microsoft.MatMulNBits") Y(QAttention, "com.microsoft.QAttention") \
  Y(QGemm, "com.microsoft.QGemm") Y(QLinearAdd, "com.microsoft.QLinearAdd") \
  Y(QLinearAveragePool, "com.microsoft.QLinearAveragePool") \
  Y(QLinearConcat, "com.microsoft.QLinearConcat") \
  Y(QLinearGlobalAveragePool, "com.microsoft.QLinearGlobalAveragePool") \
  Y(QLinearLeakyRelu, "com.microsoft.QLinearLeakyRelu") \
  Y(QLinearMul, "com.microsoft.QLinearMul") Y(QLinearSigmoid, "com.microsoft.QLinearSigmoid") \
  Y(QLinearSoftmax, "com.microsoft.QLinearSoftmax") \
  Y(QLinearWhere, "com.microsoft.QLinearWhere") \
  Y(MicrosoftQuantizeLinear, "com.microsoft.QuantizeLinear") \
  Y(SGDOptimizerV2, "com.microsoft.SGDOptimizerV2") \
  Y(SkipLayerNormalization, "com.microsoft.SkipLayerNormalization") \
  Y(SkipSimplifiedLayerNormalization, "com.microsoft.SkipSimplifiedLayerNormalization")
// clang-format on

namespace skerry {

/// A kind of operator. Rules match these, so the compiler catches a misspelled name.
enum class Op {
  other,
#define SKERRY_KIND(kind, ...) kind,
  SKERRY_OPS(SKERRY_KIND, SKERRY_KIND)
#undef SKERRY_KIND
};

/// The operator of a node: one of `Op`, or any other name that a model uses.
class OpType {
 public:
  OpType(Op kind = Op::other) : kind_(kind) {}

  /// `name` starts with its domain, unless that is the default one: "com.microsoft.Gelu".
  explicit OpType(std::string_view name);

  Op kind() const { return kind_; }
  std::string_view name() const;

  /// The name, as a string of its own.
  std::string text() const { return std::string(name()); }

  bool is_any_of(std::initializer_list<Op> kinds) const;

  bool operator==(Op kind) const { return kind_ == kind; }
  bool operator==(const OpType&) const = default;
  auto operator<=>(const OpType& other) const { return name() <=> other.name(); }

  static std::string_view of(const OpType& op) { return op.name(); }

 private:
  Op kind_ = Op::other;
  std::string other_name_;
};

}  // namespace skerry

template <>
struct fmt::formatter<skerry::OpType> : skerry::FormatAsText<skerry::OpType> {};
template <>
struct fmt::formatter<skerry::Op> : skerry::FormatAsText<skerry::OpType> {};
