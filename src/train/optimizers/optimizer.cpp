#include "train/optimizers/optimizer.h"

#include <algorithm>
#include <cmath>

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

/// The elements of the update's one input, which change from step to step.
enum Coefficient { kept_share, step_size, adam_epsilon, coefficient_count };

/// The value of the graph that stands for the state `tensor`, which is added if there is none.
Var state_for(Builder& b, const Tensor& tensor) {
  const std::deque<Value>& values = b.graph().values;
  const auto found = std::ranges::find_if(values, [&](const Value& value) {
    return value.role == Role::state && value.data.bytes() == tensor.bytes() && tensor.size() > 0;
  });
  return b.var(found != values.end() ? static_cast<ValueId>(found - values.begin())
                                     : b.graph().add_state(tensor));
}

/// `gradient` behind two views, which no pass fuses through. As the epilogue of the gradient's
/// product, an update would move that product to the end of the step, and keep its inputs alive.
Var fenced(Var gradient, const Shape& shape) {
  return element_count(shape) > 0 ? reshape(reshape(gradient, {-1}), shape) : gradient;
}

}  // namespace

Optimizer::Optimizer(const Learner& learner, const OptimizerSettings& s)
    : learner_(learner), settings_(s) {
  const int count = s.kind == OptimizerSettings::Kind::adamw ? 2 : s.momentum != 0 ? 1 : 0;
  for (const Parameter& p : learner.parameters(Access::describe)) {
    Tensors& moments = moments_.emplace_back(count);
    for (Tensor& moment : moments) moment = Tensor::zeros(DType::f32, p.value.shape());
  }
}

/// Adds the input that takes `coefficients`, and the updates of the weights and the moments.
void Optimizer::add_update(Model& model, Builder& b, const Vars& gradients) const {
  const OptimizerSettings& s = settings_;
  Graph& graph = model.graph;
  const Var all = b.input("skerry.coefficients", {DType::f32, Dims{Index{coefficient_count}}});
  model.info.inputs.push_back({"skerry.coefficients", DType::f32});
  const auto coefficient = [&](Coefficient i) { return squeeze(slice(all, 0, i, i + 1), {0}); };
  const Var kept = coefficient(kept_share);  // Of each weight
  const Var step = coefficient(step_size);
  const Var epsilon = coefficient(adam_epsilon);
  const auto number = [&](double x) { return b.scalar(x, DType::f32); };

  const Var clip = clipping_factor(b, gradients, s.max_gradient_norm);
  const Var first_share = clip * number(1 - double{s.beta1});
  const Var second_share = clip * clip * number(1 - double{s.beta2});
  const Var clipped_step = s.max_gradient_norm == 0 ? step : step * clip;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Var g = gradients[i];
    const Var w = state_for(b, learner_.parameters(Access::describe)[i].value);
    auto moments = moments_[i].begin();
    const auto moment = [&](float decay, Var term) {
      const ValueId old = graph.add_state(*moments++);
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
}

Tensor Optimizer::coefficients(float rate) const {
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
  return Tensor::of({coefficient_count}, Floats{static_cast<float>(kept), static_cast<float>(step),
                                                static_cast<float>(epsilon)});
}

void Optimizer::step(float rate, Profile* profile) {
  if (!engine_) {
    Model model = {"the optimizer"};
    Builder b(model.graph);
    Vars gradients;
    for (const Parameter& p : learner_.parameters(Access::describe))
      gradients.push_back(b.var(model.graph.add_state(p.gradient)));
    add_update(model, b, gradients);
    engine_.emplace(std::move(model), learner_.engine_options());
  }
  const Tensors inputs = {coefficients(rate)};
  if (profile != nullptr) {
    engine_->run(inputs, *profile);
  } else {
    engine_->run(inputs);
  }
  ++steps;
}

Tensors Optimizer::step_on(const Batch& batch, std::int64_t seed, float rate, Profile* profile) {
  const auto make = [&](std::span<const Tensor> examples) {
    Model model = learner_.step_graph(examples, false);
    Builder b(model.graph);
    Vars gradients = take_gradients(b, moments_.size());
    for (auto g = gradients.begin(); const Parameter& p : learner_.parameters(Access::describe)) {
      *g = fenced(*g, p.value.shape());
      ++g;
    }
    add_update(model, b, gradients);
    return model;
  };
  Tensors more = inputs_for({.seed = seed});
  more.push_back(coefficients(rate));
  Tensors outputs =
      whole_steps_.run(batch, std::move(more), learner_.engine_options(), make, profile);
  ++steps;
  return outputs;
}

}  // namespace skerry::training
