#pragma once

#include "core/runtime/engine.h"
#include "targets/offload/layer.h"

namespace skerry::tda4vm {

/// One ONNX operator, run by the engine on the calling thread. It sees numbers, and no scales.
class SingleOp {
 public:
  SingleOp(const OpType& op, Attributes attributes, const std::vector<offload::Operand>& inputs,
           int outputs = 1);

  /// Takes a tensor for each input up to the last that is computed, and converts it to that input's
  /// type.
  Tensors operator()(std::span<const Tensor> inputs) const;

 private:
  std::vector<std::pair<std::size_t, DType>> computed_;
  std::shared_ptr<const Engine> engine_;
};

/// The same numbers in another type.
offload::Operand retyped(offload::Operand operand, DType dtype);

}  // namespace skerry::tda4vm
