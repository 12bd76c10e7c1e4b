// Activations. Those with vector code are primitives, which can be fused; the rest expand.

#include <cmath>
#include <limits>
#include <numbers>

#include "core/ops/common/gradients.h"
#include "core/ops/math/elementwise.h"

namespace skerry::ops {
namespace {

using Kind = Activation::Kind;

constexpr float infinity = std::numeric_limits<float>::infinity();

Activation activation_of(const Node& node) {
  const Attributes& a = node.attributes;
  if (node.op == Op::Relu) return {Kind::clamp, 0, infinity};
  if (node.op == Op::LeakyRelu) return {Kind::leaky_relu, a.real("alpha", 0.01F)};
  if (node.op == Op::HardSigmoid)
    return {Kind::hard_sigmoid, a.real("alpha", 0.2F), a.real("beta", 0.5F)};
  if (node.op == Op::HardSwish) return {Kind::hard_swish, 1.0F / 6, 0.5F};
  if (node.op == Op::Sigmoid) return {Kind::sigmoid};
  if (node.op == Op::Swish) return {Kind::silu, a.real("alpha", 1)};
  if (node.op == Op::Tanh) return {Kind::tanh};
  if (node.op == Op::Gelu)
    return {a.choice("approximate", {"none", "tanh"}) == 0 ? Kind::gelu : Kind::gelu_tanh};
  if (node.op == Op::Erf) return {Kind::erf};
  return {node.op == Op::Exp ? Kind::exp : Kind::sqrt};
}

template <Var (*formula)(Var, const Attributes&)>
struct Formula : Operator {
  void infer(Inference& io) const override { io.set_like(0, 0); }
  Vars expand(Expansion& io) const override { return {formula(io[0], io.attributes)}; }
};

/// For a formula whose parts have kinks at 0, where their slopes do not add up to its own.
template <Var (*formula)(Var, const Attributes&), Var (*slope)(Var, const Attributes&)>
struct Joined final : Formula<formula> {
  Vars gradient(Backward& io) const override {
    return {io.gradient() * slope(io[0], io.attributes)};
  }
};

Var where_above(Var x, double threshold, Var above, Var otherwise) {
  return call(Op::Where, {with_scalar(Op::Greater, x, threshold), above, otherwise});
}

Var elu_of(Var x, double alpha) {
  return call(Op::Relu, {x}) + (call(Op::Exp, {with_scalar(Op::Min, x, 0)}) - 1) * alpha;
}

Var elu_slope_of(Var x, double alpha) {
  return where_above(x, 0, scalar_like(x, 1), call(Op::Exp, {x}) * alpha);
}

Var elu(Var x, const Attributes& a) { return elu_of(x, a.real("alpha", 1)); }
Var elu_slope(Var x, const Attributes& a) { return elu_slope_of(x, a.real("alpha", 1)); }

constexpr float selu_alpha = 1.67326319F;
constexpr float selu_gamma = 1.05070102F;

Var selu(Var x, const Attributes& a) {
  return elu_of(x, a.real("alpha", selu_alpha)) * a.real("gamma", selu_gamma);
}

Var selu_slope(Var x, const Attributes& a) {
  return elu_slope_of(x, a.real("alpha", selu_alpha)) * a.real("gamma", selu_gamma);
}

Var celu(Var x, const Attributes& a) {
  const float alpha = a.real("alpha", 1);
  return elu_of(x / alpha, 1) * alpha;
}

Var celu_slope(Var x, const Attributes& a) { return elu_slope_of(x / a.real("alpha", 1), 1); }

Var softplus(Var x, const Attributes& /*a*/) {
  return call(Op::Relu, {x}) +
         call(Op::Log1p, {call(Op::Exp, {call(Op::Neg, {call(Op::Abs, {x})})})});
}

Var softplus_slope(Var x, const Attributes& /*a*/) { return call(Op::Sigmoid, {x}); }

Var mish(Var x, const Attributes& /*a*/) {
  // tanh(softplus(x)) is a ratio in exp(x), and is 1 long before that overflows.
  const Var e = call(Op::Exp, {with_scalar(Op::Min, x, 20)});
  const Var n = e * (e + 2);
  return x * (n / (n + 2));
}

Var softsign(Var x, const Attributes& /*a*/) { return x / (call(Op::Abs, {x}) + 1); }

Var thresholded_relu(Var x, const Attributes& a) {
  return where_above(x, a.real("alpha", 1), x, scalar_like(x, 0));
}

Var shrink(Var x, const Attributes& a) {
  const Var real = is_float(x.dtype()) ? x : cast(x, DType::f64);
  const float lambda = a.real("lambd", 0.5F);
  const float bias = a.real("bias", 0);
  const Var inner = where_above(real, lambda, real - bias, scalar_like(real, 0));
  return cast(where_above(0.0 - real, lambda, real + bias, inner), x.dtype());
}

/// Uses the output `y` where it can, so that training need not keep the input `x`.
Var input_gradient(const Activation& f, Var g, Var x, Var y) {
  switch (f.kind) {
    case Kind::clamp: return gate(g, y, 0);
    case Kind::leaky_relu: return g * f.alpha + gate(g, x, 0) * (1 - f.alpha);
    case Kind::hard_sigmoid: return gate(g, y, 0, 1) * f.alpha;
    case Kind::hard_swish:
      return gate(g * (x / 3 + 0.5), x, -3, 3) + gate(g, x, std::nextafter(3.0F, 0.0F));
    case Kind::sigmoid: return g * y * (1.0 - y);
    case Kind::silu: {
      const Var s = call(Op::Sigmoid, {f.alpha == 1 ? x : x * f.alpha});
      return g * (s + (f.alpha == 1 ? y : y * f.alpha) * (1.0 - s));
    }
    case Kind::tanh: return g * (1.0 - y * y);
    case Kind::gelu: {
      const Var below = call(Op::Erf, {x / std::numbers::sqrt2}) * 0.5 + 0.5;
      return g * (below + x * call(Op::Exp, {x * x * -0.5}) / std::sqrt(2 * std::numbers::pi));
    }
    case Kind::gelu_tanh: {
      const double k = 2 * std::sqrt(2 / std::numbers::pi);
      const Var s = call(Op::Sigmoid, {x * (x * x * (0.044715 * k) + k)});
      return g * (s + y * (1.0 - s) * (x * x * (3 * 0.044715 * k) + k));
    }
    case Kind::erf: return g * call(Op::Exp, {0.0 - x * x}) * (2 * std::numbers::inv_sqrtpi);
    case Kind::exp: return g * y;
    // A root's slope at 0 is infinite. Taken as 0, it gives the norm of zeros no NaN.
    default: return gate(g / y * 0.5, y, 0);
  }
}

}  // namespace

Activate::Activate(const Node& node) : f(activation_of(node)) {}

Vars Activate::gradient(Backward& io) const {
  return {input_gradient(f, io.gradient(), io[0], io.output())};
}

std::optional<Activation> Clip::activation(const Operands& io) const {
  const auto is_known = [&](int i) { return !io.has(i) || io.find_value(i) != nullptr; };
  if (!is_known(1) || !is_known(2)) return std::nullopt;
  return Activation{Kind::clamp, io.has(1) ? static_cast<float>(io.real(1)) : -infinity,
                    io.has(2) ? static_cast<float>(io.real(2)) : infinity};
}

Vars Clip::gradient(Backward& io) const {
  const Var g = io.gradient();
  if (const auto f = activation(io)) return {gate(g, io.output(), f->alpha, f->beta)};
  const auto gave = [&](int i) {
    return io[i] ? masked(g, call(Op::Equal, {io.output(), io[i]})) : Var();
  };
  return {gave(0), gave(1), gave(2)};
}

Table activations_table() {
  Table table = {
      define<Clip>("Clip", {1, 3}, elementwise),
      define<Joined<elu, elu_slope>>("Elu", {1}),
      define<Joined<selu, selu_slope>>("Selu", {1}),
      define<Joined<celu, celu_slope>>("Celu", {1}),
      define<Joined<softplus, softplus_slope>>("Softplus", {1}),
      define<Formula<mish>>("Mish", {1}),
      define<Formula<softsign>>("Softsign", {1}),
      define<Formula<thresholded_relu>>("ThresholdedRelu", {1}),
      define<Formula<shrink>>("Shrink", {1}),
  };
  for (const char* name : {"Relu", "LeakyRelu", "HardSigmoid", "HardSwish", "Sigmoid", "Swish",
                           "Tanh", "Gelu", "Erf", "Exp", "Sqrt"}) {
    table.push_back(define<Activate>(name, {1}, elementwise));
  }
  return table;
}

}  // namespace skerry::ops
