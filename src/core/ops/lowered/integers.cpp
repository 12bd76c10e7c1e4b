#include "core/ops/lowered/integers.h"

#include "core/ops/checks.h"
#include "core/ops/common/gradients.h"

namespace skerry::ops {
namespace {

void infer_conversion(Inference& io, DType dtype) {
  io.set(0, Type{dtype, io.type(0).dims});
  require_broadcasts_to(io.dims(Quantize::scale), io.dims(0), "the scale");
  require_broadcasts_to(io.dims(Quantize::zero_point), io.dims(0), "the zero point");
}

}  // namespace

void Quantize::infer(Inference& io) const { infer_conversion(io, to); }

Vars Quantize::gradient(Backward& io) const {
  // The straight-through estimator: rounding counts as exact, and what saturates gets no gradient.
  const QuantParams limits = {to};
  const Var unrounded = io[x] / io[scale] + io[zero_point];
  return {gate(io.gradient(), unrounded, static_cast<float>(limits.lowest() - 0.5),
               static_cast<float>(limits.highest() + 0.5)) /
          io[scale]};
}

void Dequantize::infer(Inference& io) const { infer_conversion(io, DType::f32); }

Vars Dequantize::gradient(Backward& io) const {
  return {io.gradient() * io[scale], io.gradient() * (cast(io[x], DType::f32) - io[zero_point])};
}

void IntegerConv::infer(Inference& io) const {
  const DType dtype = range ? DType::u8 : io.has(scale) ? DType::f32 : DType::i32;
  io.set_dtype(0, dtype);
  const Dims y = geometry.output(io);
  io.set(0, dtype, y);
  require(!io.has(residual) || !conflict(y, io.dims(residual)),
          "the residual should have the shape {}", y);
}

void Combine::infer(Inference& io) const { infer_broadcast(io, DType::u8); }

Combination swapped(Combination how) {
  std::swap(how.a_zero, how.b_zero);
  if (!how.multiplies) std::swap(how.a_scale, how.b_scale);
  return how;
}

void ByteMean::infer(Inference& io) const {
  Dims y = io.dims(0);
  std::fill(y.begin() + first, y.begin() + end, 1);
  io.set(0, DType::f32, std::move(y));
}

}  // namespace skerry::ops
