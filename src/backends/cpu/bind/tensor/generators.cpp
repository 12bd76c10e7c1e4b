// Kernels that make a tensor from a few numbers, or at random.

#include "core/ops/tensor/generators.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/tensor/strided_copy.h"
#include "core/base/convert.h"

namespace skerry::cpu {
namespace {

using ops::RandomStream;

Kernel bind(const ops::ConstantOfShape& op, Binding& io) {
  io.describe("fill");
  StridedCopy fill(io.kernels(), op.value.dtype(), {io.out_size()}, {{0}}, {{1}});
  return [&op, fill = std::move(fill)](const Frame& f) {
    fill.run(f.pool, op.value.bytes(), f.out());
  };
}

Kernel bind(const ops::Range& /*op*/, Binding& io) {
  return ops::Range::visit_types(io.out_dtype(), [count = io.out_size()]<class T>(T) -> Kernel {
    return [count](const Frame& f) {
      const T start = *f.in<T>(0);
      const T delta = *f.in<T>(2);
      T* out = f.out<T>();
      for (Index i = 0; i < count; ++i) out[i] = ops::Range::element(start, delta, i);
    };
  });
}

/// `draw(frame, stream, first, values)` fills in some values, from position `first` on.
template <class Draw>
Kernel random_kernel(const ops::Random& op, Binding& io, Draw draw) {
  return [&op, draw, dtype = io.out_dtype(), size = io.out_size()](const Frame& f) {
    const RandomStream stream = op.next_stream();
    f.pool.run_ranges(size, 32, [&](Index begin, Index end, int) {
      std::array<double, 256> values;
      for (Index first = begin; first < end; first += std::ssize(values)) {
        const Index count = std::min(end - first, std::ssize(values));
        draw(f, stream, first, std::span(values).first(count));
        convert(DType::f64, values.data(), dtype, f.out() + first * size_of(dtype), count);
      }
    });
  };
}

Kernel bind(const ops::Noise& op, Binding& io) {
  // No more bits than the type has, so that nothing in [0, 1) rounds up to 1.
  const DType t = io.out_dtype();
  const int bits = t == DType::f64 ? 53 : t == DType::f32 ? 24 : t == DType::f16 ? 11 : 8;
  return random_kernel(
      op, io, [&op, bits](const Frame&, RandomStream s, Index i, std::span<double> values) {
        for (double& v : values)
          v = op.offset + op.scale * (op.normal ? s.normal(i++) : s.uniform(i++, bits));
      });
}

Kernel bind(const ops::Bernoulli& op, Binding& io) {
  return random_kernel(
      op, io,
      [dtype = io.dtype(0)](const Frame& f, RandomStream s, Index i, std::span<double> values) {
        convert(dtype, f.in(0) + i * size_of(dtype), DType::f64, values.data(), std::ssize(values));
        for (double& v : values) {
          require(v >= 0 && v <= 1, "a probability should be from 0 to 1, but is {}", v);
          v = s.uniform(i++) < v ? 1 : 0;
        }
      });
}

Kernel bind(const ops::Multinomial& op, Binding& io) {
  const Index classes = io.shape(0)[1];
  io.scratch(classes * Index{sizeof(double)});
  return [&op, classes, rows = io.shape(0)[0], from = io.dtype(0),
          to = io.out_dtype()](const Frame& f) {
    const RandomStream stream = op.next_stream();
    const std::span sums(f.scratch<double>(), classes);
    for (Index row = 0; row < rows; ++row) {
      convert(from, f.in(0) + row * classes * size_of(from), DType::f64, sums.data(), classes);
      const double peak = std::ranges::max(sums);
      double total = 0;
      for (double& sum : sums) sum = total += std::exp(sum - peak);
      require(total >= 1, "row {} should have a finite log-probability, and no NaN or +inf", row);
      for (Index i = row * op.samples; i < (row + 1) * op.samples; ++i) {
        const Index drawn =
            std::upper_bound(sums.begin(), sums.end() - 1, stream.uniform(i) * total) -
            sums.begin();
        convert(DType::i64, &drawn, to, f.out() + i * size_of(to), 1);
      }
    }
  };
}

}  // namespace

Binders generators_binders() {
  return {binder<ops::ConstantOfShape, bind>(), binder<ops::Range, bind>(),
          binder<ops::Noise, bind>(), binder<ops::Bernoulli, bind>(),
          binder<ops::Multinomial, bind>()};
}

}  // namespace skerry::cpu
