#include "core/ops/lowered/packed_matmul.h"

namespace skerry::ops {

void PackedMatMul::infer(Inference& io) const {
  io.set_dtype(0, DType::f32);
  const Index blocks = matrix.filters * matrix.blocks();
  const auto expect = [&](Input i, DType dtype, Index size, std::string_view what) {
    require(!io.has(i) || (io.dtype(i) == dtype && io.size(i) == size),
            "the {} should be {} elements of {}", what, size, dtype);
  };
  expect(codes, DType::u8, blocks * matrix.block_bytes(), "weights");
  expect(scales, DType::f32, blocks, "scales");
  expect(zero_points, DType::u8, blocks, "zero points");
  expect(bias, DType::f32, matrix.filters, "bias");
  require(io.dtype(x) == DType::f32, "the input should be float32");
  io.set(0, DType::f32,
         broadcast_inputs(io, matrix.geometry().output(io), first_operand, io.inputs()));
}

}  // namespace skerry::ops
