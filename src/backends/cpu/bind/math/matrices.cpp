// Plain kernels for matrices, which serve the types that have no fast one.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/plain/plain.h"
#include "backends/cpu/schedule/strided_loop.h"
#include "core/base/convert.h"
#include "core/ops/math/matrices.h"

namespace skerry::cpu {
namespace {

Kernel bind(const ops::MatMul& op, Binding& io) {
  const auto [a, b] = op.as_matrices(io);
  const Shape stack = to_shape(broadcast(op.stack_of(a), op.stack_of(b)));
  const auto strides = [&](const Dims& x) {
    return broadcast_strides(to_shape(op.stack_of(x)), stack);
  };
  const Index m = a.end()[-2].value();
  const Index k = a.back().value();
  const Index n = b.back().value();
  io.describe("plain", (Dim(io.out_size()) * k).value());
  return [=, dtype = io.dtype(0),
          loop = StridedLoop(stack, {strides(a), strides(b), strides_of(stack)})](const Frame& f) {
    const auto multiply = [&](const StridedLoop::Block& block) {
      for (Index i = 0; i < block.rows * block.columns; ++i) {
        const auto at = [&](int x, Index size) {
          const Index matrix = block.start[x] + i / block.columns * block.stride[x] +
                               i % block.columns * block.step[x];
          return matrix * size * size_of(dtype);
        };
        plain_matmul(f.pool, dtype, m, k, n, f.in(0) + at(0, m * k), {k, 1}, f.in(1) + at(1, k * n),
                     {n, 1}, f.out() + at(2, m * n));
      }
    };
    loop.run(f.pool, multiply);
  };
}

Kernel bind(const ops::Gemm& op, Binding& io) {
  const Index m = io.out_shape()[0];
  const Index n = io.out_shape()[1];
  const Index k = io.shape(0)[op.transpose_a ? 0 : 1];
  io.describe("plain", (Dim(m * n) * k).value());
  return [=, &op, dtype = io.dtype(0)](const Frame& f) {
    plain_matmul(f.pool, dtype, m, k, n, f.in(0),
                 op.transpose_a ? MatrixStrides{1, m} : MatrixStrides{k, 1}, f.in(1),
                 op.transpose_b ? MatrixStrides{1, k} : MatrixStrides{n, 1}, f.out());
  };
}

Kernel bind(const ops::GroupedMatMul& op, Binding& io) {
  const Index k = io.shape(0)[1];
  const Index n = io.out_shape()[2];
  io.describe("plain", (Dim(io.out_size()) * k).value());
  return [=, &op, dtype = io.dtype(0), groups = io.shape(1)[0], picks = io.shape(2)[1],
          count = io.size(2)](const Frame& f) {
    const auto width = static_cast<Index>(size_of(dtype));
    for (Index i = 0; i < count; ++i) {
      const Index group = f.in<Index>(2)[i];
      require(group >= 0 && group < groups, "the index {} is out of range for {} groups", group,
              groups);
      plain_matmul(f.pool, dtype, 1, k, n, f.in(0) + i / picks * k * width, {k, 1},
                   f.in(1) + group * k * n * width,
                   op.transposed ? MatrixStrides{1, k} : MatrixStrides{n, 1},
                   f.out() + i * n * width);
    }
  };
}

/// By Gaussian elimination with partial pivoting, which overwrites `a`.
double determinant(double* a, Index n) {
  if (std::any_of(a, a + n * n, [](double x) { return std::isnan(x); })) return NAN;
  long double product = 1;
  for (Index k = 0; k < n; ++k) {
    double* top = a + k * n;
    double* pivot = top;
    for (double* row = top; row < a + n * n; row += n) {
      if (std::abs(row[k]) > std::abs(pivot[k])) pivot = row;
    }
    if (pivot[k] == 0) return 0;
    if (pivot != top) std::swap_ranges(top, top + n, pivot);
    product *= pivot == top ? top[k] : -top[k];
    for (double* row = top + n; row < a + n * n; row += n) {
      const double factor = row[k] / top[k];
      for (Index c = k + 1; c < n; ++c) row[c] -= factor * top[c];
    }
  }
  return static_cast<double>(product);
}

Kernel bind(const ops::Det& /*op*/, Binding& io) {
  if (io.out_size() == 0) return {};
  const Index n = io.shape(0).back();
  io.scratch(n * n * Index{sizeof(double)});
  return [n, count = io.out_size(), dtype = io.dtype(0)](const Frame& f) {
    for (Index i = 0; i < count; ++i) {
      convert(dtype, f.in(0) + i * n * n * size_of(dtype), DType::f64, f.scratch(), n * n);
      const double y = determinant(f.scratch<double>(), n);
      convert(DType::f64, &y, dtype, f.out() + i * size_of(dtype), 1);
    }
  };
}

}  // namespace

Binders matrices_binders() {
  return {binder<ops::MatMul, bind>(), binder<ops::Gemm, bind>(),
          binder<ops::GroupedMatMul, bind>(), binder<ops::Det, bind>()};
}

}  // namespace skerry::cpu
