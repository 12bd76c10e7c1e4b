#pragma once

// The primitives that combine or choose among the elements along some axes.

#include <bitset>

#include "core/base/math/arithmetic.h"
#include "core/ops/table.h"

namespace skerry::ops {

using AxisSet = std::bitset<max_rank>;

/// ReduceSum, ReduceMean, ReduceProd, ReduceMax and ReduceMin.
struct Reduce final : Operator {
  Reduction reduction;
  bool keep_dims;
  bool none_by_default;

  Reduce(const Attributes& a, Reduction reduction)
      : reduction(reduction),
        keep_dims(a.flag("keepdims", true)),
        none_by_default(a.flag("noop_with_empty_axes")) {}

  static Vars upgrade(Expansion& io) {
    return attributes_to_inputs(io, io.node().op == Op::ReduceSum ? 13 : 18, 1, {"axes"});
  }

  static Index listed(const Operands& io) { return io.has(1) ? io.size(1) : 0; }

  AxisSet axes(const Operands& io) const {
    if (listed(io) == 0) return none_by_default ? AxisSet() : ~AxisSet();
    AxisSet set;
    for (const Index axis : normalize_axes(io.ints(1), io.rank(0))) set[axis] = true;
    return set;
  }

  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

/// ArgMax and ArgMin. As in NumPy, NaN beats every number.
struct ArgExtreme final : Operator {
  bool largest;
  Index axis;
  bool keep_dims;
  bool last;

  explicit ArgExtreme(const Node& node)
      : largest(node.op == Op::ArgMax),
        axis(node.attributes.integer("axis", 0)),
        keep_dims(node.attributes.flag("keepdims", true)),
        last(node.attributes.flag("select_last_index")) {}

  void infer(Inference& io) const override;
};

/// The results are always sorted. NaN is larger than every number.
struct TopK final : Operator {
  Index axis;
  bool largest;

  explicit TopK(const Attributes& a)
      : axis(a.integer("axis", -1)), largest(a.flag("largest", true)) {}

  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 10, 1, {"k"}); }

  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

/// Running sums and products along an axis. Floats run in float64, and integers wrap around.
struct Cumulative final : Operator {
  enum class Step { sum, product, log_sum_exp };

  Step step;
  bool exclusive;
  bool reverse;

  Cumulative(const Attributes& a, Step step)
      : step(step), exclusive(a.flag("exclusive")), reverse(a.flag("reverse")) {}

  static int axis(const Operands& io) {
    return normalize_axis(io.has(1) ? io.integer(1) : io.attributes.integer("axis", 0), io.rank(0));
  }

  void infer(Inference& io) const override;

  Vars gradient(Backward& io) const override {
    if (step != Step::sum) return Operator::gradient(io);
    return {call(Op::CumSum, {io.gradient(), io[1]},
                 {{"exclusive", exclusive ? 1 : 0}, {"reverse", reverse ? 0 : 1}})};
  }
};

struct NegativeLogLikelihoodLoss final : Operator {
  enum class Reduction { mean, sum, none };

  Reduction reduction;
  std::optional<Index> ignored;

  explicit NegativeLogLikelihoodLoss(const Attributes& a)
      : reduction(Reduction(a.choice("reduction", {"mean", "sum", "none"}))) {
    if (a.has("ignore_index")) ignored = a.integer("ignore_index");
  }

  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

}  // namespace skerry::ops
