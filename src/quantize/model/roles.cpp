#include "quantize/model/roles.h"

#include <limits>

namespace skerry::quantization {
namespace {

/// The number of elements along the axes from `first` on.
double elements(const Shape& shape, std::size_t first = 0) {
  return first < shape.size() ? static_cast<double>(element_count(std::span(shape).subspan(first)))
                              : 1;
}

}  // namespace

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

double multiply_adds(const OpType& op, FunctionRef<Shape(int)> input, const Shape& result) {
  const bool convolves = op == Op::Conv || op == Op::ConvInteger || op == Op::QLinearConv;
  const bool multiplies = op == Op::MatMul || op == Op::MatMulInteger || op == Op::QLinearMatMul;
  const bool recurs = op == Op::LSTM || op == Op::GRU || op == Op::RNN;
  if (!convolves && !multiplies && !recurs && op != Op::ConvTranspose && op != Op::Gemm) return 0;

  const Shape x = input(0);
  const Shape w = input(op.is_any_of({Op::QLinearConv, Op::QLinearMatMul}) ? 3 : 1);
  if (x.empty() || w.empty()) return 0;
  if (convolves) return elements(result) * elements(w, 1);
  if (multiplies) return elements(result) * static_cast<double>(x.back());
  if (recurs) return elements({x.begin(), x.end() - 1}) * (elements(w) + elements(input(2)));
  return elements(x) * elements(op == Op::Gemm ? result : w, 1);
}

}  // namespace skerry::quantization
