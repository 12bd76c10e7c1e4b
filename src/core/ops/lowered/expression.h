#pragma once

#include <bitset>
#include <optional>

#include "core/base/math/activation.h"
#include "core/base/math/arithmetic.h"
#include "core/ops/lowered.h"

namespace skerry::ops {

/// Elementwise float32 steps over a node's inputs, which broadcast, with an optional reduction of
/// the last step. A back end computes it in one pass, and keeps no step's result in memory.
///
/// Each step rounds as its operator does alone. A bool is the float 0 or 1, so a condition is a
/// step like any other, and an input may be bool.
struct Expression {
  static constexpr std::string_view name = "Expression";

  /// The inputs are read side by side, and a hardware prefetcher follows only so many.
  static constexpr int max_inputs = 8;
  static constexpr int max_steps = 48;

  /// An input of the node, a number, or an ONNX operator applied to earlier steps.
  struct Step {
    Op op = Op::Identity;  ///< `Identity` for an input, and `Constant` for a number
    std::vector<int> arguments;
    int input = -1;
    float number = 0;

    /// If `op` is one of these two, that is all that a back end needs to know of it.
    Activation activation;
    std::optional<Arithmetic> arithmetic;

    bool is_activation() const { return activation.kind != Activation::Kind::none; }
  };

  struct Reduce {
    Reduction op;
    std::bitset<max_rank> axes;
    bool keep_dims;
  };

  /// Each is an argument of a later one, but for the last. No input has two.
  std::vector<Step> steps;
  std::optional<Reduce> reduction;

  /// The name of the model's node for the last step, which a profile shows if a back end takes the
  /// expression out of a layer again.
  std::string node_name;

  /// How many inputs the steps read.
  int inputs() const;

  int last() const { return static_cast<int>(steps.size()) - 1; }

  /// For each step, how many arguments of later steps it is.
  std::vector<int> count_reads() const;

  /// The operators in their order, such as "Mul+Add+Relu".
  std::string label() const;

  /// The last step, before any reduction, for one element of each input. It is the plain twin of
  /// the back ends' kernels.
  float value_for(std::span<const float> inputs) const;

  void infer(Inference& io) const;
};

/// `dims`, broadcast with those of the inputs from `begin` to before `end`.
Dims broadcast_inputs(const Operands& io, Dims dims, int begin, int end);

}  // namespace skerry::ops
