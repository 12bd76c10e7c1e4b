#include "quantize/model/roles.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

namespace skerry::quantization {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double hyperbolic_tangent(double x) { return std::tanh(x); }
double hard_swish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }
double relu(double x) { return std::max(x, 0.0); }

}  // namespace

OperatorRole role_of(const OpType& op) {
  using enum Kind;
  constexpr int all = std::numeric_limits<int>::max();
  constexpr OperatorRole rare_function = {.kind = computes, .operands = 1, .on_request = true};
  static const std::map<OpType, OperatorRole> roles = {
      {Op::Conv, {layer, 2}},
      {Op::ConvTranspose, {layer, 2}},
      {Op::Gemm, {layer, 2}},
      {Op::MatMul, {layer, 2}},

      {Op::Add, {computes, 2, true}},
      {Op::AveragePool, {computes, 1, true}},
      {Op::BatchNormalization, {computes, 1}},
      {Op::Elu, {computes, 1}},
      {Op::Gelu, {computes, 1, false, gelu}},
      {Op::GlobalAveragePool, {computes, 1, true}},
      {Op::HardSigmoid, {computes, 1}},
      {Op::HardSwish, {computes, 1, false, hard_swish}},
      {Op::InstanceNormalization, {computes, 1}},
      {Op::LayerNormalization, {computes, 1}},
      {Op::LeakyRelu, {computes, 1, true}},
      {Op::Max, {computes, all, true}},
      {Op::Min, {computes, all, true}},
      {Op::Mul, {computes, 2}},
      {Op::PRelu, {computes, 1, true}},
      {Op::ReduceMean, {computes, 1}},
      {Op::Sigmoid, {computes, 1, false, sigmoid}},
      {Op::Softmax, {computes, 1}},
      {Op::Sub, {computes, 2, true}},
      {Op::Swish, {computes, 1}},
      {Op::Tanh, {computes, 1, false, hyperbolic_tangent}},

      {Op::Abs, rare_function},
      {Op::Acos, rare_function},
      {Op::Asin, rare_function},
      {Op::Asinh, rare_function},
      {Op::Atan, rare_function},
      {Op::Cos, rare_function},
      {Op::Cosh, rare_function},
      {Op::Exp, rare_function},
      {Op::Log, rare_function},
      {Op::Mish, rare_function},
      {Op::Neg, rare_function},
      {Op::Pow, rare_function},
      {Op::Sin, rare_function},
      {Op::Sinh, rare_function},
      {Op::Sqrt, rare_function},
      {Op::Tan, rare_function},
      {Op::Div, {.kind = computes, .operands = 2, .on_request = true}},
      {Op::ReduceMin, {.kind = moves, .operands = 1, .on_request = true}},

      {Op::Clip, {clamps, 1}},
      {Op::Relu, {clamps, 1, true, relu}},

      {Op::Concat, {joins, all}},

      {Op::DepthToSpace, {moves, 1}},
      {Op::Expand, {moves, 1}},
      {Op::Flatten, {moves, 1}},
      {Op::Gather, {moves, 1}},
      {Op::GlobalMaxPool, {moves, 1, true}},
      {Op::Identity, {moves, 1, true}},
      {Op::MaxPool, {moves, 1, true}},
      {Op::Pad, {moves, 1}},
      {Op::ReduceMax, {moves, 1}},
      {Op::Reshape, {moves, 1}},
      {Op::Resize, {moves, 1, true}},
      {Op::Slice, {moves, 1}},
      {Op::SpaceToDepth, {moves, 1}},
      {Op::Split, {moves, 1}},
      {Op::Squeeze, {moves, 1}},
      {Op::Tile, {moves, 1}},
      {Op::Transpose, {moves, 1}},
      {Op::Unsqueeze, {moves, 1}},
  };
  const auto found = roles.find(op);
  return found == roles.end() ? OperatorRole() : found->second;
}

}  // namespace skerry::quantization
