#pragma once

// What elementwise operators share. Only the loop over one row is a template, which keeps the many
// combinations of operator and type cheap to compile.

#include "backends/cpu/bind/binding.h"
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

/// Applies `function` over the broadcast inputs.
Kernel map_rows(Binding& io, RowFunction function);

/// `f(input 0)`, for float32 or float64.
Kernel activation_kernel(Binding& io, const Activation& f);

/// `input 0 op input 1`, for float32.
Kernel arithmetic_kernel(Binding& io, Arithmetic op);

/// The row function of an `ops::Unary` of that kind. Throws if it does not take `dtype`.
RowFunction unary_row(Op kind, DType dtype);

}  // namespace skerry::cpu
