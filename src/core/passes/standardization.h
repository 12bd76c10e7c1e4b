#pragma once

#include "core/passes/match.h"

namespace skerry::passes {

/// The arithmetic that layer, instance and group normalization have in common.
struct Standardization {
  Var x;
  Ints axes;  ///< Of the mean and the variance
  float epsilon;
};

/// Matches `deviation` as `x - mean(x)`, and `spread` as `sqrt(variance(x) + epsilon)`.
inline std::optional<Standardization> standardization(Rewriter& r, Var deviation, Var spread) {
  const Node* subtract = r.producer(deviation, Op::Sub);
  const Node* add = r.producer(input_behind(r, spread, Op::Sqrt), Op::Add);
  if (subtract == nullptr || add == nullptr) return {};
  const Var x = r.in(*subtract, 0);
  const auto mean = reduction_behind(r, r.in(*subtract, 1), Op::ReduceMean);
  const auto variance = reduction_behind(r, r.in(*add, 0), Op::ReduceMean);
  const Node* square = r.producer(variance.input, Op::Mul);
  const auto epsilon = scalar_for(r.in(*add, 1), x);
  if (!epsilon || mean.input != x || mean.axes != variance.axes || square == nullptr ||
      square->inputs != ValueIds(2, deviation.id)) {
    return {};
  }
  return Standardization{x, mean.axes, *epsilon};
}

}  // namespace skerry::passes
