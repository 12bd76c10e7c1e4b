#include "core/base/math/activation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace skerry {

double apply(const Activation& activation, double x) {
  using enum Activation::Kind;
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  const auto logistic = [](double z) { return 1 / (1 + std::exp(-z)); };
  switch (activation.kind) {
    case none: return x;
    case clamp: return std::min(std::max(x, alpha), beta);
    case leaky_relu: return x < 0 ? alpha * x : x;
    case hard_sigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case hard_swish: return x * std::clamp(alpha * x + beta, 0.0, 1.0);
    case sigmoid: return logistic(x);
    case silu: return x * logistic(alpha * x);
    case tanh: return std::tanh(x);
    case gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case gelu_tanh:
      return x * logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case erf: return std::erf(x);
    case exp: return std::exp(x);
    case sqrt: return std::sqrt(x);
  }
  return x;
}

}  // namespace skerry
