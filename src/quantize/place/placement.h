#pragma once

#include "quantize/model/names.h"
#include "quantize/place/hazards.h"

namespace skerry::quantization {

inline constexpr const char* only_moves_floats = "it only moves float values";

/// Which steps and tensors are quantized, and how widely. A step's width is that of its results
/// and weights. It reads each operand as that comes, unless the target lacks the operator in that
/// width.
struct Placement {
  // For each step.
  std::vector<int> step_bits;
  Strings reasons;                             ///< Why that is not what was asked for
  std::vector<std::vector<int>> operand_bits;  ///< Empty for a step in float
  std::vector<int> weight_bits;                ///< Of a layer

  // For each value.
  std::vector<int> bits;  ///< Of a float step's result: the widest in which another step reads it
  ValueIds owner;         ///< The value whose range it shares, or itself
  std::vector<bool> balanced;  ///< Of an owner: whether it must be signed, with no zero point

  bool is_quantized(int step) const { return step_bits[step] != float_bits; }
  bool is_rounded(ValueId id) const { return is_integer_width(bits[id]); }
  bool has_integer_weights(int step) const {
    return is_quantized(step) && is_integer_width(weight_bits[step]);
  }

  /// Whether all that the step computes with has 8 bits or fewer.
  bool is_narrow(int step) const;
};

/// The widths that steps get beyond what the user named. For each step; 0 leaves it as it is.
struct Widening {
  explicit Widening(const Network& network)
      : results(network.steps.size()), weights(network.steps.size()) {}

  /// Its readers take its results in that width too. With `float_bits` they are in float as well.
  std::vector<int> results;
  std::vector<int> weights;  ///< Of a layer or a table
};

/// Whether the target has the operator in that width.
bool exists(const OpType& op, int bits, const Constraints& constraints);

/// For each node: whether it is denied, or the target lacks it or has not asked for it.
std::vector<bool> nodes_in_float(const Graph& graph, const Chosen& chosen,
                                 const Constraints& constraints);

Placement place(const Network& network, const Hazards& hazards, const Chosen& chosen,
                const Settings& settings, const Widening& widening);

/// Whether `Constraints::symmetric_results` names the step's operator.
bool has_symmetric_results(const Network& network, const Step& step,
                           const Constraints& constraints);

}  // namespace skerry::quantization
