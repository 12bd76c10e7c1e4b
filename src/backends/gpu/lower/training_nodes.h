#pragma once

// The nodes that the GPU's rules make in a training step.

#include "core/ops/lowered/conv.h"

namespace skerry::gpu {

/// A float32 max pool, with its `ops::Maxima` as output 1. The epilogue has no other input.
struct PoolWithMaxima {
  static constexpr std::string_view name = "PoolWithMaxima";
  static constexpr ops::Traits traits = ops::never_folded;

  void infer(ops::Inference& io) const {
    const Dims y = ops::windowed_dims(window, window.kernel, io.dims(0));
    io.set(0, DType::f32, y);
    io.set(1, DType::i32, y);
  }

  ops::WindowAttributes window;
  std::optional<ops::Expression> epilogue;
};

/// Computes the new values of many float32 states, in few launches. It has an output for each
/// formula, in their order.
struct JointUpdate {
  static constexpr std::string_view name = "JointUpdate";
  static constexpr ops::Traits traits = ops::never_folded;

  /// An input of the node, which has one element or as many as the results. Or else the result of
  /// an earlier formula of the group.
  struct Argument {
    int input = -1;
    int formula = -1;
    Ints perm;  ///< Unless it is empty, the input is read through this Transpose
  };

  struct Formula {
    ops::Expression expression;
    std::vector<Argument> arguments;
    int state;  ///< The input whose new value this is
  };

  /// Formulas of one size, such as those for a weight and its moments.
  using Group = std::vector<Formula>;

  void infer(ops::Inference& io) const {
    for (int output = 0; const Group& group : groups) {
      for (const Formula& formula : group) io.set_like(output++, formula.state);
    }
  }

  std::vector<Group> groups;
};

}  // namespace skerry::gpu
