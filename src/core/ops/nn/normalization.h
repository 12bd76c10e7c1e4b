#pragma once

// The primitives that normalize each row of a tensor.

#include "core/ops/table.h"

namespace skerry::ops {

/// The primitive is float32 along the last axis.
struct Softmax final : Operator {
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

/// The primitive is float32 along the last axis, with one output and a parameter for each column.
struct LayerNormalization final : Operator {
  float epsilon;

  explicit LayerNormalization(const Attributes& a) : epsilon(a.real("epsilon", 1e-5F)) {}

  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

}  // namespace skerry::ops
