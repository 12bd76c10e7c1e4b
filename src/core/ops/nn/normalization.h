#pragma once

// The primitives that normalize each row of a tensor.

#include "core/ops/table.h"

namespace skerry::ops {

/// Float32 along the last axis. `upgrade` rewrites all other forms.
struct Softmax final : Operator {
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

/// Float32 along the last axis, with one output and a scale and bias for each column. `upgrade`
/// rewrites all other forms.
struct LayerNormalization final : Operator {
  float epsilon;

  explicit LayerNormalization(const Attributes& a) : epsilon(a.real("epsilon", 1e-5F)) {}

  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

}  // namespace skerry::ops
