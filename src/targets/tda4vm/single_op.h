#pragma once

#include "core/runtime/engine.h"
#include "targets/tda4vm/limits.h"

namespace skerry::tda4vm {

/// Runs one ONNX operator on the CPU engine, on the calling thread. The operator sees the raw
/// integers and ignores their scales.
class SingleOp {
 public:
  SingleOp(const OpType& op, Attributes attributes, const std::vector<Operand>& inputs,
           int outputs = 1);

  /// `inputs` must reach as far as the last input that is not constant. Each is converted to the
  /// type that the operator was built for.
  Tensors operator()(std::span<const Tensor> inputs) const;

 private:
  std::vector<std::pair<std::size_t, DType>> computed_;
  std::shared_ptr<const Engine> engine_;
};

/// The same integers in another element type, without their scale.
Operand retyped(Operand operand, DType dtype);

}  // namespace skerry::tda4vm
