#include "train/autodiff/unroll.h"

#include "core/ops/common/gradients.h"
#include "core/ops/nn/recurrent.h"

namespace skerry::training {
namespace {

using In = ops::Recurrence::Input;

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
      : cell_(ops::as<ops::Recurrence>(node)->cell),
        functions_(&cell_.functions[direction * cell_.functions_per_direction()]) {
    const auto of_direction = [&](int i) {
      const Var all = r.in(node, i);
      return all ? squeeze(slice(all, 0, direction, direction + 1), {0}) : Var();
    };
    const Index hidden = ops::as<ops::Recurrence>(node)->hidden;
    const Index matrices = cell_.matrices();
    weights_ = split(of_direction(In::weights), 0, matrices);
    biases_ = of_direction(In::bias) ? split(of_direction(In::bias), 0, matrices) : Vars(matrices);
    peepholes_ = of_direction(In::peepholes) ? split(of_direction(In::peepholes), 0, 3) : Vars(3);
    const Var zeros =
        call(Op::Expand, {scalar_like(weights_[0], 0),
                          concat({shape_of(r.in(node, 0), 1, 2), r.ints({hidden})}, 0)});
    h = of_direction(In::first_h) ? of_direction(In::first_h) : zeros;
    c = of_direction(In::first_c) ? of_direction(In::first_c) : zeros;
  }

  /// `x` is already multiplied. Rows that are not `running` keep their state.
  void step(Var x, Var running) {
    const Var old_h = h;
    const Var old_c = c;
    if (cell_.kind == ops::Cell::Kind::rnn) h = apply(0, x + recurrent(0, h));
    if (cell_.kind == ops::Cell::Kind::gru) step_gru(split(x, 1, 3));
    if (cell_.kind == ops::Cell::Kind::lstm) step_lstm(split(x + recurrent(0, h), 1, 4));
    if (!running) return;
    h = call(Op::Where, {running, h, old_h});
    c = call(Op::Where, {running, c, old_c});
  }

  Var h;
  Var c;

 private:
  Var apply(int function, Var x, bool clips = true) const {
    if (clips && cell_.clip)
      x = call(Op::Clip, {x, scalar_like(x, -*cell_.clip), scalar_like(x, *cell_.clip)});
    return call(OpType(functions_[function].name), {x}, functions_[function].given);
  }

  Var recurrent(int matrix, Var state) const {
    return ops::plus(times_transposed(state, weights_[matrix]), biases_[matrix]);
  }

  void step_gru(const Vars& x) {
    const Var update = apply(0, x[0] + recurrent(0, h));
    const Var reset = apply(0, x[1] + recurrent(1, h));
    const Var fresh = apply(
        1, x[2] + (cell_.linear_before_reset ? reset * recurrent(2, h) : recurrent(2, reset * h)));
    h = fresh + update * (h - fresh);
  }

  void step_lstm(const Vars& x) {
    const auto gate = [&](int i) {
      return apply(0, peepholes_[i] ? x[i] + peepholes_[i] * c : x[i]);
    };
    const Var input = gate(0);
    c = (cell_.input_forget ? 1.0 - input : gate(2)) * c + input * apply(1, x[3]);
    h = gate(1) * apply(2, c, false);
  }

  const ops::Cell& cell_;
  const ops::GateFunction* functions_;
  Vars weights_;
  Vars biases_;
  Vars peepholes_;
};

}  // namespace

Vars unroll(passes::Rewriter& r, const Node& node) {
  const Index steps = r.in(node, 0).dims()[0].value();
  require(steps > 0, "it cannot train on a sequence of no steps");
  const ops::Cell& layer = ops::as<ops::Recurrence>(node)->cell;
  const Vars inputs = split(r.in(node, 0), 2, layer.directions());
  const auto still_runs = [&, lengths = r.in(node, In::lengths)](Index t) {
    if (!lengths) return Var();
    return unsqueeze(call(Op::Greater, {lengths, scalar_like(lengths, static_cast<double>(t))}),
                     {1});
  };
  const auto masked_output = [&](Var state, Index t) {
    return unsqueeze(r.in(node, In::lengths) ? ops::masked(state, still_runs(t)) : state, {0});
  };
  Vars all;
  Vars last_h;
  Vars last_c;
  for (Index d = 0; d < std::ssize(inputs); ++d) {
    Cell cell(r, node, d);
    const Vars x = split(inputs[d], 0, steps);
    Vars y(steps);
    for (Index i = 0; i < steps; ++i) {
      const Index t =
          d == 1 || layer.direction == ops::Cell::Direction::reverse ? steps - 1 - i : i;
      cell.step(squeeze(x[t], {0}), still_runs(t));
      y[t] = masked_output(cell.h, t);
    }
    all.push_back(unsqueeze(concat(y, 0), {1}));
    last_h.push_back(masked_output(cell.h, 0));
    last_c.push_back(masked_output(cell.c, 0));
  }
  return {concat(all, 1), concat(last_h, 0), concat(last_c, 0)};
}

}  // namespace skerry::training
