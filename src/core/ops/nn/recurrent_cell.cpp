#include "core/ops/nn/recurrent_cell.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace skerry::ops {
namespace {

double softplus(double x, double /*alpha*/, double /*beta*/) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

/// The function of that name, in any letter case, with its default parameters.
GateFunction gate_function(std::string_view name) {
  using enum Activation::Kind;
  const GateFunction all[] = {
      {"Relu", 0, {clamp, 0, INFINITY}},
      {"Tanh", 0, {tanh}},
      {"Sigmoid", 0, {sigmoid}},
      {"LeakyRelu", 1, {leaky_relu, 0.01F}},
      {"HardSigmoid", 2, {hard_sigmoid, 0.2F, 0.5F}},
      {"Affine", 2, {none, 1, 0}, [](double x, double a, double b) { return a * x + b; }},
      {"ThresholdedRelu", 1, {none, 1}, [](double x, double a, double) { return x <= a ? 0 : x; }},
      {"ScaledTanh", 2, {none, 1, 1}, [](auto x, auto a, auto b) { return a * std::tanh(b * x); }},
      {"Elu", 1, {none, 1}, [](auto x, auto a, auto) { return x < 0 ? a * std::expm1(x) : x; }},
      {"Softsign", 0, {}, [](double x, double, double) { return x / (1 + std::abs(x)); }},
      {"Softplus", 0, {}, softplus},
  };
  for (const GateFunction& f : all) {
    if (lowercase(f.name) == lowercase(name)) return f;
  }
  fail("the activation '{}' is not one that ONNX defines", name);
}

}  // namespace

Cell::Cell(Kind kind, const Attributes& a)
    : kind(kind),
      direction(Direction(a.choice("direction", {"forward", "reverse", "bidirectional"}))),
      input_forget(a.flag("input_forget")),
      linear_before_reset(a.flag("linear_before_reset")) {
  const Index each = functions_per_direction();
  const Index count = each * directions();
  Strings names = a.texts("activations");
  if (names.empty()) {
    for (Index i = 0; i < count; ++i)
      names.emplace_back(each > 1 && i % each == 0 ? "Sigmoid" : "Tanh");
  }
  // ONNX's own default for an RNN lists both directions, whether or not there are two.
  require(std::ssize(names) == count || std::ssize(names) == 2 * each,
          "it should have {} activations, but has {}", count, names.size());
  // Each function takes the parameters that it has from the two lists, for as long as they last.
  const Floats alphas = a.reals("activation_alpha");
  const Floats betas = a.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (const std::string& name : names) {
    GateFunction& f = functions.emplace_back(gate_function(name));
    if (f.parameters > 0 && alpha != alphas.end())
      f.given.set({"alpha", f.activation.alpha = *alpha++});
    if (f.parameters > 1 && beta != betas.end()) f.given.set({"beta", f.activation.beta = *beta++});
  }
  if (a.has("clip")) clip = a.real("clip");
  require(clip.value_or(1) > 0, "'clip' should be positive, but is {}", clip.value_or(1));
}

}  // namespace skerry::ops
