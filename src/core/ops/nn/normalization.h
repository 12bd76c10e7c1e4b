#pragma once

// The primitives that normalize each row of a tensor.

#include "core/ops/table.h"

namespace skerry::ops {

/// Float32 along the last axis. `upgrade` rewrites all other forms.
struct Softmax final : Operator {
  static Vars upgrade(Expansion& io);

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    require(io.dtype(0) == DType::f32 && io.rank(0) > 0,
            "the input should hold floats, along some axis");
  }

  Vars gradient(Backward& io) const override {
    const Var weighted = io.gradient() * io.output();
    return {weighted - io.output() * reduce(Op::ReduceSum, weighted, {-1})};
  }
};

/// Float32 along the last axis, with one output and a scale and bias for each column. `upgrade`
/// rewrites all other forms.
struct LayerNormalization final : Operator {
  float epsilon;

  explicit LayerNormalization(const Attributes& a) : epsilon(a.real("epsilon", 1e-5F)) {}

  static Vars upgrade(Expansion& io);

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    require(io.dtype(0) == DType::f32, "the input should hold floats");
    for (const int i : {1, 2}) {
      require(!io.has(i) || !io.dims(i)[0].conflicts(io.dims(0).back()),
              "input {} should have {} elements", i, io.dims(0).back());
    }
  }

  Vars gradient(Backward& io) const override;
};

}  // namespace skerry::ops
