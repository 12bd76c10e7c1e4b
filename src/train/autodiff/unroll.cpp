#include "train/autodiff/unroll.h"

#include <algorithm>

#include "core/ops/common/gradients.h"

namespace skerry::training {
namespace {

Vars split(Var x, Index axis, Index parts) {
  if (parts == 1) return {x};
  const Ints sizes(parts, x.dims()[axis].value() / parts);
  return x.builder->add(Op::Split, {x, x.builder->ints(sizes)}, {{"axis", axis}},
                        static_cast<int>(parts));
}

Var times_transposed(Var x, Var weights) { return call(Op::Gemm, {x, weights}, {{"transB", 1}}); }

/// One direction of a layer.
class Cell {
 public:
  Cell(passes::Rewriter& r, const Node& node, Index direction)
      : a_(node.attributes), gates_(a_.integer("gates")) {
    const auto mine = [&](int i) {
      const Var all = r.in(node, i);
      return all ? squeeze(slice(all, 0, direction, direction + 1), {0}) : Var();
    };
    const Index hidden = a_.integer("hidden_size");
    const Index matrices = gates_ == 3 ? 3 : 1;
    weights_ = split(mine(2), 0, matrices);
    biases_ = mine(3) ? split(mine(3), 0, matrices) : Vars(matrices);
    peepholes_ = mine(7) ? split(mine(7), 0, 3) : Vars(3);
    const Var zeros =
        call(Op::Expand, {scalar_like(weights_[0], 0),
                          concat({shape_of(r.in(node, 0), 1, 2), r.ints({hidden})}, 0)});
    h = mine(5) ? mine(5) : zeros;
    c = mine(6) ? mine(6) : zeros;
    read_functions(direction);
  }

  /// `x` is already multiplied. Rows that are not `running` keep their state.
  void step(Var x, Var running) {
    const Var old_h = h;
    const Var old_c = c;
    if (gates_ == 1) h = apply(0, x + recurrent(0, h));
    if (gates_ == 3) step_gru(split(x, 1, 3));
    if (gates_ == 4) step_lstm(split(x + recurrent(0, h), 1, 4));
    if (!running) return;
    h = call(Op::Where, {running, h, old_h});
    c = call(Op::Where, {running, c, old_c});
  }

  Var h;
  Var c;

 private:
  void read_functions(Index direction) {
    const Index each = std::max<Index>(gates_ - 1, 1);
    Strings names = a_.texts("activations");
    while (std::ssize(names) < 2 * each)
      names.emplace_back(each > 1 && std::ssize(names) % each == 0 ? "Sigmoid" : "Tanh");
    Floats alphas = a_.reals("activation_alpha");
    Floats betas = a_.reals("activation_beta");
    for (const std::string& name : names) {
      Attributes parameters;
      const auto take = [&](std::string_view key, Floats& values) {
        if (values.empty()) return;
        parameters.set({key, values.front()});
        values.erase(values.begin());
      };
      if (name == "LeakyRelu" || name == "ThresholdedRelu" || name == "Elu" ||
          name == "HardSigmoid")
        take("alpha", alphas);
      if (name == "HardSigmoid") take("beta", betas);
      functions_.emplace_back(name, parameters);
    }
    functions_.erase(functions_.begin(), functions_.begin() + direction * each);
  }

  Var apply(int function, Var x, bool clips = true) const {
    if (clips && a_.has("clip"))
      x = call(Op::Clip, {x, scalar_like(x, -a_.real("clip")), scalar_like(x, a_.real("clip"))});
    return call(OpType(functions_[function].first), {x}, functions_[function].second);
  }

  Var recurrent(int matrix, Var state) const {
    return ops::plus(times_transposed(state, weights_[matrix]), biases_[matrix]);
  }

  void step_gru(const Vars& x) {
    const Var update = apply(0, x[0] + recurrent(0, h));
    const Var reset = apply(0, x[1] + recurrent(1, h));
    const Var fresh = apply(1, x[2] + (a_.flag("linear_before_reset") ? reset * recurrent(2, h)
                                                                      : recurrent(2, reset * h)));
    h = fresh + update * (h - fresh);
  }

  void step_lstm(const Vars& x) {
    const auto gate = [&](int i) {
      return apply(0, peepholes_[i] ? x[i] + peepholes_[i] * c : x[i]);
    };
    const Var input = gate(0);
    c = (a_.flag("input_forget") ? 1.0 - input : gate(2)) * c + input * apply(1, x[3]);
    h = gate(1) * apply(2, c, false);
  }

  const Attributes& a_;
  Index gates_;
  Vars weights_;
  Vars biases_;
  Vars peepholes_;
  std::vector<std::pair<std::string, Attributes>> functions_;
};

}  // namespace

Vars unroll(passes::Rewriter& r, const Node& node) {
  const Index steps = r.in(node, 0).dims()[0].value();
  require(steps > 0, "it cannot train on a sequence of no steps");
  const std::string direction = node.attributes.text("direction", "forward");
  const Vars inputs = split(r.in(node, 0), 2, direction == "bidirectional" ? 2 : 1);
  const auto still_runs = [&, lengths = r.in(node, 4)](Index t) {
    if (!lengths) return Var();
    return unsqueeze(call(Op::Greater, {lengths, scalar_like(lengths, static_cast<double>(t))}),
                     {1});
  };
  const auto shown = [&](Var state, Index t) {
    return unsqueeze(r.in(node, 4) ? ops::masked(state, still_runs(t)) : state, {0});
  };
  Vars all;
  Vars last_h;
  Vars last_c;
  for (Index d = 0; d < std::ssize(inputs); ++d) {
    Cell cell(r, node, d);
    const Vars x = split(inputs[d], 0, steps);
    Vars y(steps);
    for (Index i = 0; i < steps; ++i) {
      const Index t = d == 1 || direction == "reverse" ? steps - 1 - i : i;
      cell.step(squeeze(x[t], {0}), still_runs(t));
      y[t] = shown(cell.h, t);
    }
    all.push_back(unsqueeze(concat(y, 0), {1}));
    last_h.push_back(shown(cell.h, 0));
    last_c.push_back(shown(cell.c, 0));
  }
  return {concat(all, 1), concat(last_h, 0), concat(last_c, 0)};
}

}  // namespace skerry::training
