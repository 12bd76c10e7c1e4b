// Dropout, as it is at inference: it drops nothing.

#include "core/base/convert.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct Dropout final : Operator {
  static Vars keep_all(Expansion& io, DType mask) {
    if (io.outputs() < 2) return {io[0]};
    const Tensor one = scalar_tensor(1, mask).reshaped({1});
    return {io[0], call(Op::ConstantOfShape, {shape_of(io[0])}, {{"value", one}})};
  }

  /// Before opset 10 the mask has the input's type.
  static Vars upgrade(Expansion& io) {
    return io.node().opset < 10 && io.outputs() > 1 ? keep_all(io, io.dtype(0)) : Vars();
  }

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    io.set(1, Type{DType::boolean, io.type(0).dims});
  }

  Vars expand(Expansion& io) const override {
    if (io.has(2) && io.real(2) != 0) {
      const double ratio = io.has(1) ? io.real(1) : 0.5;
      require(ratio == 0,
              "training mode with a ratio of {} is not supported; export the model for inference",
              static_cast<float>(ratio));
    }
    return keep_all(io, DType::boolean);
  }
};

}  // namespace

Table dropout_table() { return {define<Dropout>("Dropout", {1, 3}, keeps_half)}; }

}  // namespace skerry::ops
