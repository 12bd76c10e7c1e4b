#pragma once

// What elementwise operators share. Only the loop over one row is a template, which keeps the many
// combinations of operator and type cheap to compile.

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/schedule/strided_loop.h"
#include "backends/cpu/simd/bytecode_kernels.h"

namespace skerry::cpu {

/// The row function of `f`, a lambda without captures.
template <class... In, class F>
RowFunction row_function(F /*f*/) {
  return [](const RowOperands& row) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      auto* out = static_cast<std::invoke_result_t<F, In...>*>(row.out);
      for (Index i = 0; i < row.count; ++i)
        out[i] = F{}(static_cast<const In*>(row.in[I])[i * row.step[I]]...);
    }(std::index_sequence_for<In...>{});
  };
}

/// Over the output, which is operand 0, and the broadcast inputs, which it may overwrite.
StridedLoop broadcast_loop(Binding& io);

/// For two broadcast inputs of `T`: calls `body(a, b, out, rows, columns)` on blocks of the output.
template <class T, class In, class Out>
Kernel map_blocks(Binding& io, auto body) {
  return [body, loop = broadcast_loop(io)](const Frame& f) {
    loop.run(f.pool, [&](const StridedLoop::Block& b) {
      const auto in = [&](int i) {
        return In{f.in<T>(i - 1) + b.start[i], b.stride[i], b.step[i]};
      };
      body(in(1), in(2), Out{f.out<T>() + b.start[0], b.stride[0]}, b.rows, b.columns);
    });
  };
}

/// Applies `function` over the broadcast inputs.
Kernel map_rows(Binding& io, RowFunction function);

/// The row function of an `ops::Unary` of that kind. Throws if it does not take `dtype`.
RowFunction unary_row(Op kind, DType dtype);

}  // namespace skerry::cpu
