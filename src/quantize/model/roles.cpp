#include "quantize/model/roles.h"

#include <limits>

namespace skerry::quantization {

OperatorRole role_of(const OpType& op) {
  using enum Kind;
  constexpr int all = std::numeric_limits<int>::max();
  if (op.is_any_of({Op::Conv, Op::ConvTranspose, Op::Gemm, Op::MatMul})) return {layer, 2};
  if (op == Op::Clip) return {clamps, 1};
  if (op == Op::Relu) return {clamps, 1, true};
  if (op == Op::Concat) return {joins, all};

  if (op == Op::Mul) return {computes, 2};
  if (op.is_any_of({Op::Add, Op::Sub})) return {computes, 2, true};
  if (op.is_any_of({Op::Max, Op::Min})) return {computes, all, true};
  if (op.is_any_of({Op::AveragePool, Op::GlobalAveragePool, Op::LeakyRelu, Op::PRelu}))
    return {computes, 1, true};
  if (op.is_any_of({Op::BatchNormalization, Op::Elu, Op::Gelu, Op::HardSigmoid, Op::HardSwish,
                    Op::InstanceNormalization, Op::LayerNormalization, Op::ReduceMean, Op::Sigmoid,
                    Op::Softmax, Op::Swish, Op::Tanh})) {
    return {computes, 1};
  }

  if (op.is_any_of({Op::GlobalMaxPool, Op::Identity, Op::MaxPool, Op::Resize}))
    return {moves, 1, true};
  if (op.is_any_of({Op::DepthToSpace, Op::Expand, Op::Flatten, Op::Gather, Op::Pad, Op::ReduceMax,
                    Op::Reshape, Op::Slice, Op::SpaceToDepth, Op::Split, Op::Squeeze, Op::Tile,
                    Op::Transpose, Op::Unsqueeze})) {
    return {moves, 1};
  }

  if (op == Op::Div) return {.kind = computes, .operands = 2, .on_request = true};
  if (op == Op::ReduceMin) return {.kind = moves, .operands = 1, .on_request = true};
  if (op.is_any_of({Op::Abs, Op::Acos, Op::Asin, Op::Asinh, Op::Atan, Op::Cos, Op::Cosh, Op::Exp,
                    Op::Log, Op::Mish, Op::Neg, Op::Pow, Op::Sin, Op::Sinh, Op::Sqrt, Op::Tan})) {
    return {.kind = computes, .operands = 1, .on_request = true};
  }
  return {};
}

}  // namespace skerry::quantization
