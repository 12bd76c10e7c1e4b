#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "core/base/batch_source.h"
#include "core/base/progress.h"
#include "core/graph/graph.h"
#include "quantize/findings.h"

namespace skerry {
class Backend;
}

namespace skerry::quantization {

/// The width of a step that stays in float. A quantized step that reads its result still rounds it.
inline constexpr int float_bits = 32;

/// The width of a result that nothing rounds, not even its readers, although its layer may multiply
/// integers. It is stored as float32, whose significand has this many bits.
inline constexpr int unrounded_bits = 24;

/// A wider format for layers whose error in 8 bits is too large.
struct Fallback {
  int bits;
  double cost;  ///< The time of a multiply-add, as a multiple of one in 8 bits. An estimate
};

/// What a target can run. The default is what Skerry and ONNX Runtime run on a CPU.
struct Constraints {
  bool signed_activations = false;
  bool symmetric_activations = false;
  bool per_channel_weights = true;
  bool power_of_two_scales = false;
  int weight_bits = 8;        ///< In 8-bit layers; 7 is ONNX Runtime's `reduce_range`
  int wide_weight_bits = 16;  ///< In 16-bit layers

  /// A symmetric activation that cannot be negative is unsigned, which gains it a bit.
  bool unsigned_if_possible = false;

  /// For users who calibrate on a few frames: 16-bit ranges are twice what was seen at level 0 too,
  /// and ranges that come from few values get a margin.
  bool always_headroom = false;

  /// Level 1 equalizes channels across a SiLU even with one scale for all weights.
  bool always_equalize = false;

  /// A Softmax stays in float if the samples show that rounding would ruin its result.
  bool guards_probabilities = false;

  /// What is cast from 8 or 16 bits, as pixels are, is quantized like a float input.
  bool quantizes_pixels = false;

  /// Operators whose results are signed and have no zero point, though other activations may. Such
  /// a Softmax spans -1 to 1.
  std::vector<Op> symmetric_results;

  /// The same for the operands of a MatMul of two activations.
  bool symmetric_factors = false;

  /// The operators whose operands, weights and results may differ in width. Any other is 16 bits
  /// wide in all of them if it is in one. Absent: all may.
  std::optional<std::vector<Op>> width_changers;

  /// The widths, of 8 and 16, in which each operator exists. One that is not listed stays in
  /// float. Absent: every operator that the quantizer knows, in both, but those that `role_of`
  /// gives only on request.
  std::optional<std::map<OpType, std::vector<int>>> operators;

  /// In order of preference: each is used where those before it are not enough. The last has
  /// `float_bits`.
  std::vector<Fallback> fallbacks = {{unrounded_bits, 3}, {float_bits, 3}};

  bool keeps_unwidened = false;  ///< Whether to fill in `Quantized::unwidened`

  bool has_symmetric_results(Op op) const { return std::ranges::count(symmetric_results, op) > 0; }
};

enum class Bits {
  automatic,  ///< 8, and the target's fallbacks where the error would be too large
  eight,
  sixteen,
  mixed,  ///< 8, and 16 where the user's goal needs it
};

/// The schema of the `quantize` command checks the ranges of these fields.
struct QuantizerConfig {
  Constraints constraints;
  Bits bits = Bits::automatic;

  /// With 8 or 16 bits: layers whose error is too large stay in float, and no other width appears.
  bool falls_back_to_float = false;

  int accuracy_level = 1;
  std::optional<int> iterations;  ///< Of bias correction

  // Names may be patterns, with * and ?. One that matches nothing is an error.
  Strings wide_nodes;         ///< In 16 bits
  Strings wide_weight_nodes;  ///< Whose weights alone are
  Strings denied_operators;
  Strings denied_nodes;

  // What `Bits::mixed` must meet.
  std::optional<double> min_snr_db;
  std::optional<double> max_accuracy_loss;  ///< A fraction; needs a truth

  /// Whether to measure each layer's sensitivity for the report, which costs time. For a model that
  /// is not acceptable it is measured anyway.
  bool find_shares = true;

  int threads = 0;

  /// If set, it runs the float model. The CPU always runs the quantized one, which is judged.
  std::shared_ptr<const Backend> device;

  bool asks_for_16_bits() const {
    return bits == Bits::sixteen || bits == Bits::mixed || !wide_nodes.empty() ||
           !wide_weight_nodes.empty();
  }

  /// Whether layers are widened until the model is acceptable.
  bool guards() const { return bits == Bits::automatic || falls_back_to_float; }
};

/// Consecutive frames for a model whose caller feeds some outputs back as state.
struct Stream {
  const BatchSource* frames = nullptr;  ///< In order, each with the state that the float model met

  /// Each is an input, and the output that it gets.
  std::vector<std::pair<std::size_t, std::size_t>> links;
};

struct Samples {
  const BatchSource& source;
  std::span<const Index> truth;  ///< A class for each sample, or empty
  Stream stream;
};

struct Quantized {
  Model model;  ///< Standard QDQ
  Findings findings;

  /// With `Constraints::keeps_unwidened`, the graph as it would be had no layer been widened. It is
  /// there to estimate costs with, and is absent if none was.
  std::optional<Graph> unwidened;
};

/// Post-training static quantization. It reads the samples several times, a batch at a time, so
/// their number costs no memory.
Quantized quantize(Model model, const Samples& samples, const QuantizerConfig& settings,
                   Progress& progress);

}  // namespace skerry::quantization
