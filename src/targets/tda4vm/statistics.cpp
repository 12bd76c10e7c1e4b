// Emulates average pools, Softmax and the normalizations.

#include <algorithm>
#include <cmath>

#include "core/base/geometry/strides.h"
#include "core/ops/operands.h"
#include "targets/offload/plane_window.h"
#include "targets/tda4vm/kernels.h"

namespace skerry::tda4vm {
namespace {

/// The number of fraction bits in a mean and in a normalized value.
constexpr int fraction_bits = 24;

/// Computes `x * gain + offset`, where `x` has up to 37 bits and is in multiples of `unit`.
class FixedAffine {
 public:
  FixedAffine(const Layer& layer, double unit, const std::vector<double>& gains,
              const Shape& gain_shape, const std::vector<double>& offsets,
              const Shape& offset_shape)
      : unit_(std::max(unit * unit_for(gains, 24), unit_for(offsets, 60))),
        gains_(in_units(gains, unit_ / unit, gain_shape)),
        offsets_(in_units(offsets, unit_, offset_shape)),
        rescale_(unit_, layer) {}

  Tensors operator()(const Tensor& x, ThreadPool& pool) const {
    const Tensor products = combine(x, gains_, x.shape(), pool, std::multiplies());
    return {rescale_(combine(products, offsets_, x.shape(), pool, std::plus()), pool)};
  }

 private:
  double unit_;
  Tensor gains_;
  Tensor offsets_;
  Requantizer rescale_;
};

/// The square root, rounded down.
__int128_t square_root(__int128_t x) {
  auto root = static_cast<__int128_t>(std::sqrt(static_cast<double>(x))) + 1;
  root = (root + x / root) / 2;
  while (root * root > x) --root;
  return root;
}

/// Scales `x` to mean 0 and variance 1, with `fraction_bits`. `epsilon` is in the squared unit of
/// `x`.
void standardize(std::span<Index> x, double epsilon) {
  constexpr int root_bits = 14;
  const auto n = std::ssize(x);
  Index sum = 0;
  __int128_t squares = 0;
  for (const Index value : x) {
    sum += value;
    squares += value * value;
  }
  const double floor =
      std::ldexp(epsilon * static_cast<double>(n) * static_cast<double>(n), 2 * root_bits);
  const __int128_t spread = ((n * squares - __int128_t{sum} * sum) << (2 * root_bits)) +
                            static_cast<__int128_t>(floor > 1 ? std::min(floor, 0x1p120) : 1);
  const __int128_t root = square_root(spread);
  for (Index& value : x)
    value = static_cast<Index>((__int128_t{n * value - sum} << (fraction_bits + root_bits)) / root);
}

}  // namespace

LayerKernel average(const Layer& layer) {
  const offload::PlaneWindow w = window_of(layer);
  const Window window = {w.y, w.x};
  const Ints rows = divisors_along(layer, w.y);
  const Ints columns = divisors_along(layer, w.x);
  const Requantizer rescale(std::ldexp(double{layer.in(0).quant.scale()}, -fraction_bits), layer);
  return [=, shape = layer.out().shape](std::span<const Tensor> inputs, ThreadPool& pool) {
    const Tensor numbers = converted(inputs[0], DType::i32);
    Tensor means(DType::i64, shape);
    const std::int32_t* x = numbers.values<std::int32_t>().data();
    Index* y = means.values<Index>().data();
    const Index pixels = w.y.out * w.x.out;
    pool.run_ranges(means.size(), w.taps(), [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) {
        const std::int32_t* plane = x + i / pixels * w.y.size * w.x.size;
        Index sum = 0;
        for_taps(window, i % pixels, [&](Index, Index pixel) { sum += plane[pixel]; });
        const Index count = rows[i % pixels / w.x.out] * columns[i % w.x.out];
        y[i] = (sum << fraction_bits) / std::max<Index>(count, 1);
      }
    });
    return Tensors{rescale(means, pool)};
  };
}

LayerKernel softmax(const Layer& layer) {
  constexpr int bits = 31;
  const Operand& x = layer.in(0);
  const int axis = ops::normalize_axis(layer.attributes.integer("axis", -1), x.rank());
  const Fibers fibers = fibers_along(x.shape, axis);
  const Index count = fibers.size, inner = fibers.inner;
  Ints powers(Index{1} << bits_of(x));  // Indexed by the distance from the largest input
  for (Index i = 0; i < std::ssize(powers); ++i)
    powers[i] = std::llrint(std::ldexp(std::exp(-static_cast<double>(i) * x.quant.scale()), bits));
  const Requantizer rescale(std::ldexp(1.0, -bits), layer);
  return [=](std::span<const Tensor> inputs, ThreadPool& pool) {
    Tensor numbers = converted(inputs[0], DType::i64);
    pool.run_ranges(fibers.count(), 8 * count, [&](Index begin, Index end, int) {
      for (Index line = begin; line < end; ++line) {
        Index* y = numbers.values<Index>().data() + fibers.start(line);
        Index largest = y[0];
        Index sum = 0;
        for (Index i = 0; i < count; ++i) largest = std::max(largest, y[i * inner]);
        for (Index i = 0; i < count; ++i) sum += y[i * inner] = powers[largest - y[i * inner]];
        for (Index i = 0; i < count; ++i) y[i * inner] = (y[i * inner] << bits) / sum;
      }
    });
    return Tensors{rescale(numbers, pool)};
  };
}

LayerKernel batch_normalization(const Layer& layer) {
  std::vector<double> gains = layer.in(1).reals();
  std::vector<double> offsets = layer.in(2).reals();
  const std::vector<double> means = layer.in(3).reals();
  const std::vector<double> variances = layer.in(4).reals();
  for (std::size_t c = 0; c < gains.size(); ++c) {
    gains[c] /= std::sqrt(variances[c] + layer.attributes.real("epsilon", 1e-5F));
    offsets[c] -= means[c] * gains[c];
  }
  const Shape shape = per_channel(std::ssize(gains), layer.in(0).rank());
  const FixedAffine affine(layer, layer.in(0).quant.scale(), gains, shape, offsets, shape);
  return [affine](std::span<const Tensor> inputs, ThreadPool& pool) {
    return affine(inputs[0], pool);
  };
}

LayerKernel normalization(const Layer& layer) {
  const Operand& x = layer.in(0);
  const Operand& gain = layer.in(1);
  const Operand& offset = layer.in(2);
  const bool is_by_plane = layer.op == Op::InstanceNormalization;
  const Index count = is_by_plane ? element_count(x.shape, 2, x.rank()) : x.shape.back();
  const auto shape_of = [&](const Operand& c) {
    return is_by_plane ? per_channel(c.size(), x.rank()) : c.shape;
  };
  const FixedAffine affine(layer, std::ldexp(1.0, -fraction_bits), gain.reals(), shape_of(gain),
                           offset ? offset.reals() : std::vector{0.0}, shape_of(offset));
  const double step = x.quant.scale();
  const double epsilon = layer.attributes.real("epsilon", 1e-5F) / (step * step);
  return [=](std::span<const Tensor> inputs, ThreadPool& pool) {
    Tensor numbers = converted(inputs[0], DType::i64);
    pool.run_ranges(numbers.size() / count, 16 * count, [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i)
        standardize(numbers.values<Index>().subspan(i * count, count), epsilon);
    });
    return affine(numbers, pool);
  };
}

}  // namespace skerry::tda4vm
