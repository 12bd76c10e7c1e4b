#include "backends/cpu/lower/packed_layers.h"

namespace skerry::cpu {

void PackedConv::infer(ops::Inference& io) const {
  io.set_dtype(0, DType::f32);
  require(io.common_dtype(0, io.inputs() - 1) == DType::f32, "the input should be float32");
  const Dims y = geometry.output(io);
  io.set(0, DType::f32, io.has(residual) ? broadcast(y, io.dims(residual)) : y);
}

Vars PackedConv::upgrade(ops::Expansion& io) const {
  if (!io.has(residual) || !io.type(x).dims || !conflict(geometry.output(io), io.dims(residual)))
    return {};
  PackedConv bare = *this;
  bare.activation = {};
  const Var product = ops::emit(
      std::move(bare), {io[x], io[weights], io[bias], {}, io[scale], io[shift]}, io.node().label);
  ops::Expression rest = {{{.input = 0},
                           {.input = 1},
                           {.op = Op::Add, .arguments = {0, 1}, .arithmetic = Arithmetic::add}}};
  if (activation.kind != Activation::Kind::none)
    rest.steps.push_back({.op = Op::other, .arguments = {rest.last()}, .activation = activation});
  return {ops::emit(std::move(rest), {product, io[residual]}, "Add")};
}

}  // namespace skerry::cpu
