#include "backends/gpu/bind/expression/epilogue.h"

namespace skerry::gpu {
namespace {

Kernel bind(const ops::Expression& expression, Binding& io) {
  for (int i = 0; i < io.inputs(); ++i) {
    if (io.dtype(i) == DType::f32) io.allow_overwrite(i);
  }
  io.describe("elementwise");
  return io.kernel(
      expression_launch(io, expression, shaped_inputs(io), {io.out(), io.out_shape()}));
}

std::string object(const ops::Expression& expression, const ops::Operands& /*io*/) {
  return expression.reduction ? "the GPU has no kernel for its reduction" : "";
}

}  // namespace

Binders expression_binders() { return {binder<ops::Expression, bind, object>()}; }

}  // namespace skerry::gpu
