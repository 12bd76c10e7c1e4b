#pragma once

// Lowers layers to ops of the engines. Each family of operators has one file, with its limits and
// its lowering.

#include "targets/nvdla/compiler/engines.h"
#include "targets/offload/accelerator.h"

namespace skerry::nvdla::compiler {

using offload::Layer;
using offload::Operand;

/// The operand's quantization as the hardware sees it. uint8 is stored as int8, by subtracting 128.
QuantParams int8_params(const Operand& operand);

/// The cube for a shape [1, C, H, W], [1, C, W], [1, C] or [C]. Throws for other shapes, and for
/// one that is too large.
FeatureLayout cube_of(const Shape& shape);

/// The layer's window. Throws if its stride is larger than the engines allow.
PlaneWindow engine_window(const Layer& layer);

/// Refolds a cube's plane to a height and a width that one kernel covers. Returns nothing if none
/// divides it.
std::optional<FeatureLayout> folded_for_kernel(const FeatureLayout& cube);

/// Tracks where each tensor of a subnet is stored. A tensor is stored as any cube whose CHW order
/// is the tensor's own order, so that a reshape moves no data.
class Lowering {
 public:
  explicit Lowering(const offload::Subnet& subnet);

  /// Returns the tensor in whichever cube it has.
  Feature any(const Operand& operand);

  /// As `any`, but an input of the subnet that has no cube yet gets one with as many channels as
  /// possible.
  Feature flat(const Operand& operand);

  /// Returns the tensor as a cube of those sizes. Throws if it is stored in another order.
  Feature as(const Operand& operand, const FeatureLayout& cube);
  Feature cube(const Operand& operand) { return as(operand, cube_of(operand.shape)); }

  /// Makes the layer's result share the storage of its input.
  void alias(const Layer& layer);

  Feature transformed(const Feature& src, const SdpConfig& sdp);
  Feature requantized(const Feature& src, const QuantParams& from, const QuantParams& to);

  /// Defines a layer's result as what `emit` computes with `sdp`. The layer's clamp is folded into
  /// `sdp` if it can be, and is otherwise an op of its own.
  void finish(const Layer& layer, SdpConfig sdp, FunctionRef<Feature(const SdpConfig&)> emit);
  void finish(const Layer& layer, const Feature& src, const SdpConfig& sdp);
  void finish(const Layer& layer, const Convolution& convolution, const SdpConfig& sdp);

  /// As above, for values that only need to be requantized and clamped.
  void finish(const Layer& layer, const Feature& src, const QuantParams& from);

  /// Returns a whole scratch buffer that holds these values, and that the caller may give a parent
  /// or another role. It is the feature's own buffer if possible, and otherwise a copy.
  DlaBuffer& claim(const Feature& feature);

  Schedule schedule;

 private:
  struct Value {
    Feature feature;  ///< An input has no sizes until its first reader chooses them
    std::string reshaped_by;
  };

  Feature feature_of(const Operand& operand, FunctionRef<FeatureLayout()> wanted);

  std::map<ValueId, Value> values_;
};

struct LayerRule {
  offload::LimitCheck limits;
  void (*lower)(Lowering& lowering, const Layer& layer);
};

using LayerRules = std::map<OpType, LayerRule, std::less<>>;

LayerRules product_operators();
LayerRules pool_operators();
LayerRules elementwise_operators();
LayerRules movement_operators();

/// Fuses a Conv, Gemm or MatMul with the Add that is the only reader of its result, which is then
/// neither rounded nor stored. If that would lose precision, it adds nothing and returns false.
bool lower_with_residual(Lowering& lowering, const Layer& product, const Layer& sum);

}  // namespace skerry::nvdla::compiler
