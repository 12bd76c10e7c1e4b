// Kernels for comparisons, logic and selection. The build asks the compiler to vectorise this file.

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "core/ops/math/elementwise.h"

namespace skerry::cpu {
namespace {

/// A bool as it lies in memory: any byte but 0 is true.
using Flag = std::uint8_t;

/// With a loop that vectorises for each way to broadcast. Masks and one-hot codes can be large.
template <class T, class Compare>
void compare_row(const RowOperands& row) {
  const auto loop = [a = static_cast<const T*>(row.in[0]), b = static_cast<const T*>(row.in[1]),
                     out = static_cast<bool*>(row.out),
                     count = row.count](Index a_step, Index b_step) {
    for (Index i = 0; i < count; ++i) out[i] = Compare{}(a[i * a_step], b[i * b_step]);
  };
  if (row.step[1] == 0) return row.step[0] == 0 ? loop(0, 0) : loop(1, 0);
  row.step[0] == 0 ? loop(0, 1) : loop(1, 1);
}

template <class Compare>
Kernel compare(Binding& io) {
  const auto row = []<class T>(T) {
    return row_function<T, T>([](T a, T b) { return Compare{}(a, b); });
  };
  if (io.dtype(0) == DType::f32) return map_rows(io, compare_row<float, Compare>);
  if (io.dtype(0) == DType::i32) return map_rows(io, compare_row<std::int32_t, Compare>);
  if (io.dtype(0) == DType::string) return map_rows(io, row(std::string_view()));
  return map_rows(io, visit_number(io.dtype(0) == DType::boolean ? DType::u8 : io.dtype(0), row));
}

Kernel bind(const ops::Comparison& /*op*/, Binding& io) {
  switch (io.node().op.kind()) {
    case Op::Greater: return compare<std::greater<>>(io);
    case Op::GreaterOrEqual: return compare<std::greater_equal<>>(io);
    case Op::Less: return compare<std::less<>>(io);
    case Op::LessOrEqual: return compare<std::less_equal<>>(io);
    default: return compare<std::equal_to<>>(io);
  }
}

Kernel bind(const ops::Logic& /*op*/, Binding& io) {
  const auto on_flags = [&](auto f) { return map_rows(io, row_function<Flag, Flag>(f)); };
  if (io.node().op == Op::And) return on_flags([](Flag a, Flag b) { return (a != 0) && (b != 0); });
  if (io.node().op == Op::Or) return on_flags([](Flag a, Flag b) { return (a | b) != 0; });
  return on_flags([](Flag a, Flag b) { return (a != 0) != (b != 0); });
}

Kernel bind(const ops::Where& /*op*/, Binding& io) {
  return map_rows(
      io, visit_width(io.dtype(1), []<class T>(T) {
        return row_function<Flag, T, T>([](Flag which, T a, T b) { return which != 0 ? a : b; });
      }));
}

}  // namespace

Binders logic_binders() {
  return {binder<ops::Comparison, bind>(), binder<ops::Logic, bind>(), binder<ops::Where, bind>()};
}

}  // namespace skerry::cpu
