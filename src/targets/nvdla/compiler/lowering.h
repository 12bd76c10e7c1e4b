#pragma once

// Layers to ops. Each family of operators has a file with its limits and its lowering.

#include "targets/nvdla/compiler/engines.h"
#include "targets/offload/accelerator.h"

namespace skerry::nvdla::compiler {

using offload::Layer;
using offload::Operand;

/// With uint8 as int8 less 128.
QuantParams int8_params(const Operand& operand);

/// The cube of a shape [1, C, H, W], [1, C, W], [1, C] or [C]. Throws for others, and if it is too
/// large.
FeatureLayout cube_of(const Shape& shape);

/// Throws if the window moves by more than the engines' largest stride.
PlaneWindow engine_window(const Layer& layer);

/// Where the tensors of a subnet are. Each is some cube whose CHW order is the tensor's own, so
/// that a reshape moves nothing.
class Lowering {
 public:
  explicit Lowering(const offload::Subnet& subnet);

  /// In whichever cube it is.
  Feature any(const Operand& operand);

  /// The same, but an input that has no cube yet gets all its numbers as channels.
  Feature flat(const Operand& operand);

  /// In a cube of those sizes. Throws if its numbers lie in another order.
  Feature as(const Operand& operand, const FeatureLayout& cube);
  Feature cube(const Operand& operand) { return as(operand, cube_of(operand.shape)); }

  void define(const Operand& operand, const Feature& feature);

  /// The result of `layer` has the numbers of its input.
  void alias(const Layer& layer);

  Feature allocate(const FeatureLayout& cube);
  Feature transformed(const Feature& src, const SdpConfig& sdp);
  Feature requantized(const Feature& src, const QuantParams& from, const QuantParams& to);

  /// Defines the result of a layer as what `emit` makes with the arithmetic, within its clamp.
  void finish(const Layer& layer, SdpConfig sdp, FunctionRef<Feature(const SdpConfig&)> emit);
  void finish(const Layer& layer, const Feature& src, const SdpConfig& sdp);

  /// The same for numbers that only lack the result's scale, zero point and clamp.
  void finish(const Layer& layer, const Feature& src, const QuantParams& from);

  /// A whole scratch buffer with these numbers, which may be given a parent or another role.
  /// It is their own if it can be, and else a copy.
  Buffer& claim(const Feature& feature);

  Schedule schedule;

 private:
  struct Value {
    Feature feature;  ///< An input's has no sizes: it gets those that its first reader wants
    std::string reshaped_by;
  };

  Feature feature_of(const Operand& operand, FunctionRef<FeatureLayout()> wanted);

  std::map<ValueId, Value> values_;
};

struct Operator {
  offload::LimitCheck limits;
  void (*lower)(Lowering& lowering, const Layer& layer);
};

using Operators = std::map<OpType, Operator, std::less<>>;

Operators product_operators();
Operators pool_operators();
Operators elementwise_operators();
Operators movement_operators();

/// Lowers a Conv, Gemm or MatMul with the Add that alone reads its result, which is then neither
/// rounded nor written. False if that would not be precise, and then nothing was added.
bool lower_with_residual(Lowering& lowering, const Layer& product, const Layer& sum);

}  // namespace skerry::nvdla::compiler
