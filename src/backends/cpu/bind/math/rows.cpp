#include "backends/cpu/bind/math/rows.h"
#include <cmath>

#include "core/base/geometry/strides.h"

namespace skerry::cpu {
namespace {

/// In copies of an element.
Index cost_of(const Activation& f) { return f.kind < Activation::Kind::sigmoid ? 1 : 4; }

template <class T>
T negated(T x) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x));
  return -x;
}

template <class F>
RowFunction float_row(DType dtype, F f) {
  return visit_float(dtype, [&]<class T>(T) { return row_function<T>(f); });
}

template <class F>
RowFunction number_row(DType dtype, F f) {
  return visit_number(dtype, [&]<class T>(T) { return row_function<T>(f); });
}

}  // namespace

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
  std::array<Index, StridedLoop::max_operands> widths = {
      static_cast<Index>(size_of(io.out_dtype()))};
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

Kernel activation_kernel(Binding& io, const Activation& activation) {
  io.allow_overwrite(0);
  const Index count = io.out_size();
  if (io.dtype(0) == DType::f64) {
    return [activation, count](const Frame& f) {
      for (Index i = 0; i < count; ++i) f.out<double>()[i] = apply(activation, f.in<double>(0)[i]);
    };
  }
  require(io.dtype(0) == DType::f32, "the input should hold floats, but is {}", io.dtype(0));
  io.describe("elementwise");
  return [&kernels = io.kernels(), activation, count](const Frame& f) {
    f.pool.run_ranges(count, cost_of(activation), [&](Index begin, Index end, int) {
      kernels.activate(activation, {f.in<float>(0) + begin}, {f.out<float>() + begin}, 1,
                       end - begin);
    });
  };
}

Kernel arithmetic_kernel(Binding& io, Arithmetic op, const Activation& activation) {
  io.describe("elementwise");
  return [&kernels = io.kernels(), op, activation, loop = broadcast_loop(io)](const Frame& f) {
    const auto run_block = [&](const StridedLoop::Block& block) {
      const auto rows = [&](int i) {
        return Rows{f.in<float>(i - 1) + block.start[i], block.stride[i], block.step[i]};
      };
      kernels.arithmetic(op, activation, rows(1), rows(2),
                         {f.out<float>() + block.start[0], block.stride[0]}, block.rows,
                         block.columns);
    };
    loop.run(f.pool, run_block, cost_of(activation));
  };
}

RowFunction unary_row(Op kind, DType dtype) {
  switch (kind) {
    case Op::Neg: return number_row(dtype, [](auto x) { return negated(x); });
    case Op::Abs: return number_row(dtype, [](auto x) { return std::signbit(x) ? negated(x) : x; });
    case Op::Sign:
      return number_row(dtype, []<class T>(T x) {
        return x > 0 ? T{1} : x < T{} ? negated(T{1}) : x;
      });
    case Op::Ceil: return float_row(dtype, [](auto x) { return std::ceil(x); });
    case Op::Floor: return float_row(dtype, [](auto x) { return std::floor(x); });
    case Op::Round: return float_row(dtype, [](auto x) { return std::nearbyint(x); });
    case Op::Log: return float_row(dtype, [](auto x) { return std::log(x); });
    case Op::Log1p: return float_row(dtype, [](auto x) { return std::log1p(x); });
    case Op::Expm1: return float_row(dtype, [](auto x) { return std::expm1(x); });
    case Op::Sin: return float_row(dtype, [](auto x) { return std::sin(x); });
    case Op::Cos: return float_row(dtype, [](auto x) { return std::cos(x); });
    case Op::Tan: return float_row(dtype, [](auto x) { return std::tan(x); });
    case Op::Asin: return float_row(dtype, [](auto x) { return std::asin(x); });
    case Op::Acos: return float_row(dtype, [](auto x) { return std::acos(x); });
    case Op::Atan: return float_row(dtype, [](auto x) { return std::atan(x); });
    case Op::Sinh: return float_row(dtype, [](auto x) { return std::sinh(x); });
    case Op::Cosh: return float_row(dtype, [](auto x) { return std::cosh(x); });
    case Op::Asinh: return float_row(dtype, [](auto x) { return std::asinh(x); });
    case Op::Acosh: return float_row(dtype, [](auto x) { return std::acosh(x); });
    case Op::Atanh: return float_row(dtype, [](auto x) { return std::atanh(x); });
    default: fail("{} is not a function of one number", kind);
  }
}

}  // namespace skerry::cpu
