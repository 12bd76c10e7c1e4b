#include "train/optimizers/optimizer.h"

#include <cmath>

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "core/graph/builder.h"

namespace skerry::training {
namespace {

/// A moment whose gradient stays 0 would decay into subnormal numbers, which are slow.
Var flushed_to_zero(Var x) {
  Builder& b = *x.builder;
  const Var is_tiny = call(Op::Less, {call(Op::Abs, {x}), b.scalar(0x1p-120, DType::f32)});
  return call(Op::Where, {is_tiny, b.scalar(0, DType::f32), x});
}

/// What the gradients are multiplied by, so that their norm is at most `limit`.
Var clipping_factor(Builder& b, const Vars& gradients, float limit) {
  const Var one = b.scalar(1, DType::f32);
  if (limit == 0 || gradients.empty()) return one;
  const auto square = [](Var g) { return call(Op::ReduceSumSquare, {g}, {{"keepdims", 0}}); };
  const Var norm = call(Op::Sqrt, {call(Op::Sum, mapped(gradients, square))});
  return call(Op::Min, {b.scalar(limit, DType::f32) / (norm + b.scalar(1e-6, DType::f32)), one});
}

}  // namespace

Optimizer::Optimizer(const Learner& learner, const OptimizerSettings& s) : settings_(s) {
  Model model = {"the optimizer"};
  Graph& graph = model.graph;
  Builder b(graph);
  const auto input = [&](const std::string& name) {
    model.info.inputs.push_back({name, DType::f32});
    return b.input(name, {DType::f32, Dims()});
  };
  const Var kept = input("kept");  // Of each weight
  const Var step = input("step");
  const Var epsilon = input("epsilon");
  const auto number = [&](double x) { return b.scalar(x, DType::f32); };

  Vars gradients;
  for (const Parameter& p : learner.parameters())
    gradients.push_back(b.var(graph.add_state(p.gradient)));
  const Var clip = clipping_factor(b, gradients, s.max_gradient_norm);
  const Var first_share = clip * number(1 - double{s.beta1});
  const Var second_share = clip * clip * number(1 - double{s.beta2});
  const Var clipped_step = step * clip;
  for (const Parameter& p : learner.parameters()) {
    const Var g = gradients[moments_.size()];
    const Var w = b.var(graph.add_state(p.value));
    Tensors& moments = moments_.emplace_back();
    const auto moment = [&](float decay, Var term) {
      const ValueId old =
          graph.add_state(moments.emplace_back(Tensor::zeros(DType::f32, p.value.shape())));
      const Var next = flushed_to_zero(b.var(old) * number(decay) + term);
      graph.updates.push_back({old, next.id});
      return next;
    };
    Var next;
    if (s.kind == OptimizerSettings::Kind::adamw) {
      const Var m = moment(s.beta1, g * first_share);
      const Var v = moment(s.beta2, g * g * second_share);
      next = w * kept + m / (call(Op::Sqrt, {v}) + epsilon) * step;
    } else if (s.momentum == 0) {
      next = w * kept + g * clipped_step;
    } else {
      const Var clipped = s.max_gradient_norm == 0 ? g : g * clip;
      next = w + moment(s.momentum,
                        s.weight_decay == 0 ? clipped : clipped + w * number(s.weight_decay)) *
                     step;
    }
    graph.updates.push_back({w.id, next.id});
  }
  engine_.emplace(std::move(model), learner.engine_options());
}

void Optimizer::step(float rate) {
  const OptimizerSettings& s = settings_;
  const double kept = 1 - double{rate} * s.weight_decay;
  double step = -rate;
  double epsilon = s.epsilon;
  if (s.kind == OptimizerSettings::Kind::adamw) {
    const auto unbiased = [&](float beta) {
      return s.corrects_bias ? 1 - std::pow(double{beta}, steps + 1) : 1;
    };
    const double root = std::sqrt(unbiased(s.beta2));
    step *= root / unbiased(s.beta1) * (s.decays_last ? kept : 1);
    if (!s.decays_last) epsilon *= root;
  }
  engine_->run(Tensors{scalar_tensor(kept, DType::f32), scalar_tensor(step, DType::f32),
                       scalar_tensor(epsilon, DType::f32)});
  ++steps;
}

}  // namespace skerry::training
