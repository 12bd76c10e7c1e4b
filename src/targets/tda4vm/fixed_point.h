#pragma once

// The emulator's fixed-point arithmetic. Inside a layer, all values are int64.

#include "backends/cpu/schedule/strided_loop.h"
#include "core/base/convert.h"
#include "core/base/geometry/strides.h"
#include "targets/tda4vm/limits.h"

namespace skerry::tda4vm {

/// Integers that stand for multiples of `unit`.
struct FixedPoint {
  Tensor numbers;  ///< Absent for an operand that is computed
  double unit = 1;
};

/// A symmetrically quantized constant keeps its integers. Any other constant is scaled so that its
/// largest value has 24 bits.
FixedPoint fixed_of(const Operand& operand);

/// Rounds `reals` to integer multiples of `unit`, saturating at ±2^61.
Tensor in_units(const std::vector<double>& reals, double unit, Shape shape);

/// The unit in which the largest of `reals` is 2^`bits`.
double unit_for(const std::vector<double>& reals, int bits);

/// Turns sums in multiples of `unit` into a layer's result. It multiplies, shifts with halves
/// rounded up, and saturates to the layer's clamp and the result's type.
class Requantizer {
 public:
  Requantizer(double unit, const Layer& layer, std::size_t output = 0);

  /// `sums` may be of any type that holds whole numbers.
  Tensor operator()(const Tensor& sums, ThreadPool& pool) const;

 private:
  DType dtype_;
  Index multiplier_ = 0;
  int shift_ = 0;
  Index least_ = 0;
  Index most_ = 0;
};

/// Broadcasts two tensors of integers to `shape`, and applies `f` to each pair.
template <class F>
Tensor combine(const Tensor& a, const Tensor& b, const Shape& shape, ThreadPool& pool, const F& f) {
  const Tensor left = converted(a, DType::i64);
  const Tensor right = converted(b, DType::i64);
  Tensor result(DType::i64, shape);
  const Index* x = left.values<Index>().data();
  const Index* y = right.values<Index>().data();
  Index* z = result.values<Index>().data();
  const cpu::StridedLoop loop(shape, {broadcast_strides(a.shape(), shape),
                                      broadcast_strides(b.shape(), shape), strides_of(shape)});
  loop.run(pool, [&](const cpu::StridedLoop::Block& block) {
    const auto [start, stride, step, rows, columns] = block;
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) {
        z[start[2] + r * stride[2] + c * step[2]] =
            f(x[start[0] + r * stride[0] + c * step[0]], y[start[1] + r * stride[1] + c * step[1]]);
      }
    }
  });
  return result;
}

/// The shape in which `count` numbers broadcast along axis 1 of a tensor of that rank.
Shape per_channel(Index count, int rank);

}  // namespace skerry::tda4vm
