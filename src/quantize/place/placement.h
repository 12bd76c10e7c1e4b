#pragma once

// Decides the width of each step and tensor, from the user's options, the exclusions and what the
// target can run. It runs no model, so a search can call it often.

#include "quantize/model/selection.h"
#include "quantize/place/exclusions.h"

namespace skerry::quantization {

inline constexpr const char* only_moves_floats = "it only moves float values";

/// Which steps and tensors are quantized, and with how many bits. A step's width is that of its
/// results and weights. It reads each operand in the operand's own width, unless the target lacks
/// the operator in that width.
struct Placement {
  // For each step.
  std::vector<int> step_bits;
  Strings reasons;                             ///< Why the width differs from the one asked for
  std::vector<std::vector<int>> operand_bits;  ///< Empty for a step in float
  std::vector<int> weight_bits;                ///< Of a layer

  // For each value.
  std::vector<int> bits;  ///< For a float step's result, the most bits that a reader rounds it to
  ValueIds owner;         ///< The value whose range it shares, or itself
  std::vector<bool> symmetric;  ///< For an owner: whether it must be signed, with no zero point

  bool is_quantized(int step) const { return step_bits[step] != float_bits; }
  bool is_rounded(ValueId id) const { return is_integer_width(bits[id]); }
  bool has_integer_weights(int step) const {
    return is_quantized(step) && is_integer_width(weight_bits[step]);
  }

  /// Whether all that the step computes with has 8 bits or fewer.
  bool is_narrow(int step) const;
};

/// The widths that a search gives steps, beyond what the user named. Each list has an entry for
/// each step, and 0 leaves the step as it is.
struct Widening {
  explicit Widening(const Network& network)
      : results(network.steps.size()), weights(network.steps.size()) {}

  /// A step's readers take its results in this width too. With `float_bits`, they stay in float as
  /// well.
  std::vector<int> results;
  std::vector<int> weights;  ///< Of a layer or a table
};

/// Whether the target has the operator in that width.
bool exists(const OpType& op, int bits, const Constraints& constraints);

/// For each node: whether it stays in float because the user denied it or the target does not run
/// it in integers.
std::vector<bool> nodes_in_float(const Graph& graph, const Selection& selection,
                                 const Constraints& constraints);

Placement place(const Network& network, const Exclusions& exclusions, const Selection& selection,
                const QuantizerConfig& settings, const Widening& widening);

}  // namespace skerry::quantization
