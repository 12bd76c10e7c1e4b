#pragma once

// Finds quantized layers in a graph, for the host, the quantizer and every target. A layer is
//
//   DequantizeLinear ─ operator ─ Add of a bias ─ Relu or Clip ... ─ QuantizeLinear
//
// where each part but the operator is optional. The matcher only reads the graph, in ONNX's form or
// the lowered one. It accepts all that `QuantParams` can describe, so a caller must still check
// that its own kernels can take the match.

#include <cmath>
#include <limits>
#include <optional>

#include "core/base/function_ref.h"
#include "core/graph/quant_params.h"
#include "core/graph/wiring.h"

namespace skerry::passes {

/// Whether the node is a QuantizeLinear, in any domain or lowered.
bool is_quantize(const Node& node);
bool is_dequantize(const Node& node);

/// The parameters of the integers that such a node writes or reads. None for any other node, or if
/// the scale or the zero point is not a constant.
std::optional<QuantParams> quant_params_of(const Graph& graph, const Node& node);

/// A value of integers, with what they stand for.
struct QuantizedValue {
  ValueId id = no_value;
  QuantParams quant;
};

/// What `producer` reads, if it is a DequantizeLinear. It may be null.
std::optional<QuantizedValue> match_dequantize(const Graph& graph, const Node* producer);

/// The axis of the output channels in the weights of a Conv, ConvTranspose, Gemm or MatMul.
int output_channel_axis(const OpType& op, const Attributes& attributes);

/// The same as `match_dequantize`, for constant weights that are quantized per tensor or per output
/// channel of `layer`. Only those let a layer sum integers and apply the scales afterwards.
std::optional<QuantizedValue> match_weights(const Graph& graph, const Node& layer,
                                            const Node* producer);

/// Bounds on real numbers.
struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// The one clamp that does the same as this one followed by `next`.
  Clamp then(Clamp next) const;

  bool has_bound() const { return std::isfinite(low) || std::isfinite(high); }
};

/// The bounds of a Relu, or of a Clip whose bounds are constants in order.
std::optional<Clamp> match_clamp(const Graph& graph, const Node& node);

/// The nodes after an operator that a kernel can apply as it writes its result.
struct MatchedEpilogue {
  std::vector<const Node*> nodes;  ///< The bias and the clamps, in order
  const Node* quantize = nullptr;  ///< Follows `nodes`, if there is one

  /// A constant with one number, or one for each channel of the last axis. It may be dequantized.
  ValueId bias = no_value;
  Clamp clamp;
  QuantizedValue result;  ///< What the last of all these nodes gives
};

/// The epilogue that starts at `y`. Each of its nodes is the only reader of the value before it,
/// and passes `accepts`. It has a bias only if `bias_channels`, the size of the last axis, is not
/// 0.
MatchedEpilogue match_epilogue(const Graph& graph, const Wiring& wiring, ValueId y,
                               Index bias_channels, FunctionRef<bool(const Node&)> accepts);

}  // namespace skerry::passes
