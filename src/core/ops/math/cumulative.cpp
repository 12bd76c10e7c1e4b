// Running sums and products along an axis.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/math/reductions.h"

namespace skerry::ops {

int Cumulative::axis(const Operands& io) {
  return normalize_axis(io.has(1) ? io.integer(1) : io.node().attributes.integer("axis", 0),
                        io.rank(0));
}

void Cumulative::infer(Inference& io) const {
  io.set_like(0, 0);
  require_number(step == Step::log_sum_exp ? float_dtype(io, 0, 0) : io.dtype(0));
  axis(io);
}

Vars Cumulative::gradient(Backward& io) const {
  if (step != Step::sum) return Operator::gradient(io);
  return {call(Op::CumSum, {io.gradient(), io[1]},
               {{"exclusive", exclusive ? 1 : 0}, {"reverse", reverse ? 0 : 1}})};
}

Table cumulative_table() {
  return {
      define<Cumulative, Cumulative::Step::sum>("CumSum", {2}),
      define<Cumulative, Cumulative::Step::product>("CumProd", {2}),
      define<Cumulative, Cumulative::Step::log_sum_exp>("LogCumSumExp", {1}),
  };
}

}  // namespace skerry::ops
