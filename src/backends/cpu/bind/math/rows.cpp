#include "backends/cpu/bind/math/rows.h"

#include <array>

#include "core/base/geometry/strides.h"
#include "core/ops/common/unary.h"

namespace skerry::cpu {

StridedLoop broadcast_loop(Binding& io) {
  const Shape shape = io.out_shape();
  const auto strides = [&](int i) {
    if (!io.has(i)) return Shape(shape.size());
    if (size_of(io.dtype(i)) == size_of(io.out_dtype())) io.allow_overwrite(i);
    return broadcast_strides(io.shape(i), shape);
  };
  return {shape, {strides_of(shape), strides(0), strides(1), strides(2)}};
}

Kernel map_rows(Binding& io, RowFunction function) {
  std::array<Index, 4> widths = {static_cast<Index>(size_of(io.out_dtype()))};
  for (int i = 0; i < io.inputs(); ++i) widths[i + 1] = static_cast<Index>(size_of(io.dtype(i)));
  return [function, widths, loop = broadcast_loop(io)](const Frame& f) {
    const auto run_block = [&](const StridedLoop::Block& block) {
      for (Index r = 0; r < block.rows; ++r) {
        const auto at = [&](int i) { return (block.start[i] + r * block.stride[i]) * widths[i]; };
        function({{f.in(0) + at(1), f.in(1) + at(2), f.in(2) + at(3)},
                  {block.step[1], block.step[2], block.step[3]},
                  f.out() + at(0),
                  block.columns});
      }
    };
    loop.run(f.pool, run_block, /*cost=*/8);
  };
}

RowFunction unary_row(Op kind, DType dtype) {
  return ops::visit_unary(
      kind,
      [=](auto f) { return visit_number(dtype, [=]<class T>(T) { return row_function<T>(f); }); },
      [=](auto f) { return visit_float(dtype, [=]<class T>(T) { return row_function<T>(f); }); });
}

}  // namespace skerry::cpu
