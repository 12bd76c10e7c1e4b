// Internal operators for float32 arithmetic with an activation.

#include "backends/cpu/bind/math/rows.h"
#include "core/ops/lowered/layer_attributes.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct Activate final : Operator {
  Activation activation;

  explicit Activate(const Attributes& a) : activation(read_activation(a)) {}

  void infer(Inference& io) const override { io.set_like(0, 0); }
  Kernel prepare(Binding& io) const override { return activation_kernel(io, activation); }
};

/// `activation(a op b)`
struct Arithmetic final : Operator {
  skerry::Arithmetic op;
  Activation activation;

  explicit Arithmetic(const Attributes& a)
      : op(static_cast<skerry::Arithmetic>(a.integer("op"))), activation(read_activation(a)) {}

  void infer(Inference& io) const override { infer_broadcast(io, io.common_dtype(0, 1)); }
  Kernel prepare(Binding& io) const override { return arithmetic_kernel(io, op, activation); }
};

/// `activation(x * scale + shift)` along the last axis: a BatchNorm that no layer could take in.
struct Affine final : Operator {
  Activation activation;

  explicit Affine(const Attributes& a) : activation(read_activation(a)) {}

  void infer(Inference& io) const override { io.set_like(0, 0); }

  Kernel prepare(Binding& io) const override {
    io.describe("elementwise");
    io.allow_overwrite(0);
    return [this, &kernels = io.kernels(), columns = io.size(1),
            count = io.out_size()](const Frame& f) {
      f.pool.run_ranges(count / columns, columns, [&](Index begin, Index end, int) {
        kernels.affine(activation, {f.in<float>(0) + begin * columns, columns}, f.in<float>(1),
                       f.in<float>(2), {f.out<float>() + begin * columns, columns}, end - begin,
                       columns);
      });
    };
  }
};

}  // namespace

Table layers_table() {
  return {
      define<Activate>("skerry.Activate", {1}, elementwise),
      define<Arithmetic>("skerry.Arithmetic", {2}, elementwise),
      define<Affine>("skerry.Affine", {3}),
  };
}

}  // namespace skerry::ops
