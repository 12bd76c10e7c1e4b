// Exporters spell out activations and normalizations that their opset lacks, each in its own order
// of factors. This rule finds them again, so that they can be fused or run as one step. It flattens
// a tree of Mul and Div into factors and one scalar, and so needs only one pattern for each
// function.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// Exporters round constants to float32, and some print them with fewer digits first.
bool near(double a, double b) { return std::abs(a - b) <= 3e-7 * std::abs(b); }

/// A product as `scale` times `factors`, however its multiplications are nested.
struct Monomial {
  /// Looks through multiplications that nothing else reads, but not through `stop`.
  Monomial(Rewriter& r, Var x, Var stop = {}) : r(r), stop(stop) { add(x); }
  Monomial(Rewriter& r, const Node& node) : r(r) { add(node); }

  bool is(double expected, const Vars& others) const {
    return near(scale, expected) && factors == others;
  }

  Rewriter& r;
  Var stop;
  double scale = 1;
  Vars factors;
  int nodes = 0;

 private:
  void add(Var x) {
    const Node* node = r.sole_producer(x, Op::Mul);
    if (node == nullptr) node = r.sole_producer(x, Op::Div);
    if (node != nullptr && x != stop && nodes < 8) return add(*node);
    factors.push_back(x);
  }

  void add(const Node& node) {
    ++nodes;
    const Var a = r.in(node, 0);
    const Var b = r.in(node, 1);
    if (const auto number = scalar_for(b, a)) {
      scale = node.op == Op::Mul ? scale * *number : scale / *number;
      add(a);
    } else if (node.op == Op::Div) {
      factors.push_back(r.out(node));
    } else if (const auto first = scalar_for(a, b)) {
      scale *= *first;
      add(b);
    } else {
      add(a);
      add(b);
    }
  }
};

/// `x`, if `sum` is `x + number`.
Var without_addend(Rewriter& r, Var sum, double number) {
  const Node* add = r.producer(sum, Op::Add);
  if (add == nullptr) return {};
  for (const auto& [x, constant] : both_orders(r, *add)) {
    if (scalar_for(constant, x) == number) return x;
  }
  return {};
}

/// `x`, if `y` is `x + 3` clipped to 0..6.
Var shifted_relu6_input(Rewriter& r, Var y) {
  const Node* clip = r.producer(y, Op::Clip);
  if (clip == nullptr || scalar_for(r.in(*clip, 1), y) != 0.0F ||
      scalar_for(r.in(*clip, 2), y) != 6.0F)
    return {};
  return without_addend(r, r.in(*clip, 0), 3);
}

/// Whether `z` is sqrt(2 / pi) * (x + 0.044715 x³), or the same with x factored out.
bool is_gelu_cubic(Rewriter& r, Var z, Var x) {
  const Monomial outer(r, z, x);
  if (!near(outer.scale, std::sqrt(2 / std::numbers::pi))) return false;
  if (outer.factors.size() == 2 && std::ranges::count(outer.factors, x) == 1) {
    const Var square = without_addend(r, outer.factors[outer.factors[0] == x ? 1 : 0], 1);
    return square && Monomial(r, square, x).is(0.044715, {x, x});
  }
  const Node* add = outer.factors.size() == 1 ? r.producer(outer.factors[0], Op::Add) : nullptr;
  return add != nullptr && std::ranges::any_of(both_orders(r, *add), [&](const auto& pair) {
           return pair.first == x && Monomial(r, pair.second, x).is(0.044715, {x, x, x});
         });
}

/// `x * gate` as an activation of `x` and the number to multiply that by, if it is one.
std::pair<Var, double> gated(Rewriter& r, Var x, Var gate) {
  if (const Var z = input_behind(r, gate, Op::Sigmoid)) {
    const Monomial term(r, z, x);
    if (term.factors == Vars{x})
      return {call(Op::Swish, {x}, {{"alpha", static_cast<float>(term.scale)}}), 1};
  }
  if (const Node* ramp = r.producer(gate, Op::HardSigmoid);
      ramp != nullptr && r.in(*ramp, 0) == x) {
    const Attributes& a = ramp->attributes;
    if (near(a.real("alpha", 0.2F), 1.0 / 6) && a.real("beta", 0.5F) == 0.5F)
      return {call(Op::HardSwish, {x}), 1};
  }
  if (shifted_relu6_input(r, gate) == x) return {call(Op::HardSwish, {x}), 6};
  const Var curve = without_addend(r, gate, 1);
  if (const Var z = input_behind(r, curve, Op::Erf);
      z && Monomial(r, z, x).is(1 / std::numbers::sqrt2, {x})) {
    return {call(Op::Gelu, {x}), 2};
  }
  if (const Var z = input_behind(r, curve, Op::Tanh); z && is_gelu_cubic(r, z, x)) {
    return {call(Op::Gelu, {x}, {{"approximate", "tanh"}}), 2};
  }
  return {};
}

Var scaled(Var x, double scale) { return near(scale, 1) ? x : x * scale; }

Vars recognize_product(Rewriter& r, const Node& node) {
  const Monomial term(r, node);
  const Vars& f = term.factors;
  if (f.size() == 2) {
    for (const int i : {0, 1}) {
      if (const auto [y, scale] = gated(r, f[i], f[1 - i]); y)
        return {scaled(y, scale * term.scale)};
    }
  }
  if (f.size() != 1 || f[0] == r.out(node)) return {};
  if (const Var x = shifted_relu6_input(r, f[0]); x && near(term.scale, 1.0 / 6)) {
    return {call(Op::HardSigmoid, {x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}})};
  }
  return near(term.scale, 1) ? Vars{f[0]} : Vars();
}

/// (x - mean) / sqrt(variance + epsilon)
Vars recognize_normalization(Rewriter& r, const Node& divide) {
  const auto found = standardization(r, r.in(divide, 0), r.in(divide, 1));
  if (!found) return {};
  const auto& [x, axes, epsilon] = *found;
  if (axes != Ints{x.rank() - 1} || x.dims().back().value() < 2) return {};
  return {call(Op::LayerNormalization, {x, as_row(scalar_like(x, 1), x.dims().back().value())},
               {{"epsilon", epsilon}})};
}

/// d - log(sum(exp(d))), where d is x - max(x). The operator keeps the digits that the sum loses.
Vars recognize_log_softmax(Rewriter& r, const Node& difference) {
  const Var shifted = r.in(difference, 0);
  const Node* shift = r.producer(shifted, Op::Sub);
  const auto sum =
      reduction_behind(r, input_behind(r, r.in(difference, 1), Op::Log), Op::ReduceSum);
  if (shift == nullptr || sum.axes.size() != 1 || input_behind(r, sum.input, Op::Exp) != shifted)
    return {};
  const auto maximum = reduction_behind(r, r.in(*shift, 1), Op::ReduceMax);
  if (maximum.input != r.in(*shift, 0) || maximum.axes != sum.axes) return {};
  return {call(Op::LogSoftmax, {maximum.input}, {{"axis", sum.axes[0]}})};
}

}  // namespace

Vars recognize(Rewriter& r, const Node& node) {
  if (node.op == Op::Sub) return recognize_log_softmax(r, node);
  if ((node.op != Op::Mul && node.op != Op::Div) || !is_f32(r.out(node))) return {};
  const Vars found = node.op == Op::Div ? recognize_normalization(r, node) : Vars();
  return found.empty() ? recognize_product(r, node) : found;
}

}  // namespace skerry::passes
