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

OperatorRole role_of(std::string_view op) {
  using enum Kind;
  constexpr int all = std::numeric_limits<int>::max();
  constexpr OperatorRole rare_function = {.kind = computes, .operands = 1, .on_request = true};
  static const std::map<std::string_view, OperatorRole> roles = {
      {"Conv", {layer, 2}},
      {"ConvTranspose", {layer, 2}},
      {"Gemm", {layer, 2}},
      {"MatMul", {layer, 2}},

      {"Add", {computes, 2, true}},
      {"AveragePool", {computes, 1, true}},
      {"BatchNormalization", {computes, 1}},
      {"Elu", {computes, 1}},
      {"Gelu", {computes, 1, false, gelu}},
      {"GlobalAveragePool", {computes, 1, true}},
      {"HardSigmoid", {computes, 1}},
      {"HardSwish", {computes, 1, false, hard_swish}},
      {"InstanceNormalization", {computes, 1}},
      {"LayerNormalization", {computes, 1}},
      {"LeakyRelu", {computes, 1, true}},
      {"Max", {computes, all, true}},
      {"Min", {computes, all, true}},
      {"Mul", {computes, 2}},
      {"PRelu", {computes, 1, true}},
      {"ReduceMean", {computes, 1}},
      {"Sigmoid", {computes, 1, false, sigmoid}},
      {"Softmax", {computes, 1}},
      {"Sub", {computes, 2, true}},
      {"Swish", {computes, 1}},
      {"Tanh", {computes, 1, false, hyperbolic_tangent}},

      {"Abs", rare_function},
      {"Acos", rare_function},
      {"Asin", rare_function},
      {"Asinh", rare_function},
      {"Atan", rare_function},
      {"Cos", rare_function},
      {"Cosh", rare_function},
      {"Exp", rare_function},
      {"Log", rare_function},
      {"Mish", rare_function},
      {"Neg", rare_function},
      {"Pow", rare_function},
      {"Sin", rare_function},
      {"Sinh", rare_function},
      {"Sqrt", rare_function},
      {"Tan", rare_function},
      {"Div", {.kind = computes, .operands = 2, .on_request = true}},
      {"ReduceMin", {.kind = moves, .operands = 1, .on_request = true}},

      {"Clip", {clamps, 1}},
      {"Relu", {clamps, 1, true, relu}},

      {"Concat", {joins, all}},

      {"DepthToSpace", {moves, 1}},
      {"Expand", {moves, 1}},
      {"Flatten", {moves, 1}},
      {"Gather", {moves, 1}},
      {"GlobalMaxPool", {moves, 1, true}},
      {"Identity", {moves, 1, true}},
      {"MaxPool", {moves, 1, true}},
      {"Pad", {moves, 1}},
      {"ReduceMax", {moves, 1}},
      {"Reshape", {moves, 1}},
      {"Resize", {moves, 1, true}},
      {"Slice", {moves, 1}},
      {"SpaceToDepth", {moves, 1}},
      {"Split", {moves, 1}},
      {"Squeeze", {moves, 1}},
      {"Tile", {moves, 1}},
      {"Transpose", {moves, 1}},
      {"Unsqueeze", {moves, 1}},
  };
  const auto found = roles.find(op);
  return found == roles.end() ? OperatorRole() : found->second;
}

}  // namespace skerry::quantization
