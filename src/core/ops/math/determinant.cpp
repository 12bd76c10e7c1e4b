// Determinants, by elimination with partial pivoting in float64.

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/ops/checks.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// Overwrites `a`.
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

struct Det final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, float_dtype(io, 0, 0));
    const Dims& x = io.dims(0);
    require(x.size() >= 2 && !x.back().conflicts(x.end()[-2]),
            "the input should hold square matrices");
    io.set(0, io.dtype(0), Dims(x.begin(), x.end() - 2));
  }

  Kernel prepare(Binding& io) const override {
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
};

}  // namespace

Table determinant_table() { return {define<Det>("Det", {1})}; }

}  // namespace skerry::ops
