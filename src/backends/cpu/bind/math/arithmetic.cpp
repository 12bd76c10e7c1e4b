// Kernels for arithmetic, activations and other functions of one number.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "core/base/math/combine.h"
#include "core/ops/math/elementwise.h"

namespace skerry::cpu {
namespace {

/// For float32 or float64.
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
    f.pool.run_ranges(count, activation.kind < Activation::Kind::sigmoid ? 1 : 4,
                      [&](Index begin, Index end, int) {
                        kernels.activate(activation, {f.in<float>(0) + begin},
                                         {f.out<float>() + begin}, 1, end - begin);
                      });
  };
}

Kernel bind(const ops::Activate& op, Binding& io) {
  if (op.f.kind != Activation::Kind::clamp || !is_integer(io.dtype(0)))
    return activation_kernel(io, op.f);
  return map_rows(io, visit_integer(io.dtype(0), []<class T>(T) {
                    return row_function<T>([](T x) { return std::max<T>(x, 0); });
                  }));
}

Kernel bind(const ops::Clip& /*op*/, Binding& io) {
  io.allow_overwrite(0);
  return [dtype = io.dtype(0), count = io.out_size()](const Frame& f) {
    visit_number(dtype, [&]<class T>(T) {
      for (Index i = 0; i < count; ++i) {
        const T x = f.in<T>(1) != nullptr ? std::max(f.in<T>(0)[i], *f.in<T>(1)) : f.in<T>(0)[i];
        f.out<T>()[i] = f.in<T>(2) != nullptr ? std::min(x, *f.in<T>(2)) : x;
      }
    });
  };
}

Kernel bind(const ops::Unary& /*op*/, Binding& io) {
  return map_rows(io, unary_row(io.node().op.kind(), io.dtype(0)));
}

/// Searches the kinds of arithmetic from `kind` down, to give each a loop of its own.
template <class T, Arithmetic kind = Arithmetic::prelu>
RowFunction arithmetic_row(Arithmetic op) {
  if constexpr (kind != Arithmetic::add) {
    if (op != kind) return arithmetic_row<T, Arithmetic(static_cast<int>(kind) - 1)>(op);
  }
  return row_function<T, T>([](T a, T b) { return combine(kind, a, b); });
}

Kernel bind(const ops::Binary& binary, Binding& io) {
  if (io.dtype(0) == DType::f32) {
    io.describe("elementwise");
    return map_blocks<float, Rows, OutputRows>(
        io, std::bind_front(io.kernels().arithmetic, binary.op, Activation()));
  }
  const auto row = [&]<class T>(T) { return arithmetic_row<T>(binary.op); };
  return map_rows(io, visit_number(io.dtype(0), row));
}

template <class T>
T whole_power(T base, Index exponent) {
  if (exponent < 0) {
    const bool is_unit = base == 1 || (std::is_signed_v<T> && base == static_cast<T>(-1));
    return !is_unit ? 0 : exponent % 2 == 0 ? 1 : base;
  }
  T result = 1;
  for (; exponent > 0; exponent /= 2, base = combine(Arithmetic::multiply, base, base)) {
    if (exponent % 2 == 1) result = combine(Arithmetic::multiply, result, base);
  }
  return result;
}

Kernel bind(const ops::Pow& /*op*/, Binding& io) {
  const DType exponent = io.dtype(1);
  return map_rows(
      io, visit_among<float, double, std::int32_t, Index>(io.dtype(0), [&]<class T>(T) {
        if constexpr (std::is_integral_v<T>) {
          if (exponent == DType::i64)
            return row_function<T, Index>([](T x, Index y) { return whole_power(x, y); });
        } else if (exponent == dtype_of<T>) {
          return row_function<T, T>([](T x, T y) { return std::pow(x, y); });
        }
        return row_function<T, double>(
            [](T x, double y) { return numeric_cast<T>(std::pow(x, y)); });
      }));
}

/// With the sign of the dividend, as in C; or with that of the divisor, as in Python.
template <bool like_c, class T>
T modulo(T a, T b) {
  T rest = 0;
  if constexpr (std::is_integral_v<T>) {
    rest = combine(Arithmetic::subtract, a,
                   combine(Arithmetic::multiply, combine(Arithmetic::divide, a, b), b));
  } else {
    rest = std::fmod(a, b);
    if (!like_c && rest == 0) return std::copysign(rest, b);
  }
  return !like_c && rest != 0 && (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
}

Kernel bind(const ops::Mod& op, Binding& io) {
  return map_rows(io, visit_number(io.dtype(0), [&]<class T>(T) {
                    return op.like_c
                               ? row_function<T, T>([](T a, T b) { return modulo<true>(a, b); })
                               : row_function<T, T>([](T a, T b) { return modulo<false>(a, b); });
                  }));
}

}  // namespace

Binders arithmetic_binders() {
  return {binder<ops::Activate, bind>(), binder<ops::Clip, bind>(), binder<ops::Unary, bind>(),
          binder<ops::Binary, bind>(),   binder<ops::Pow, bind>(),  binder<ops::Mod, bind>()};
}

}  // namespace skerry::cpu
