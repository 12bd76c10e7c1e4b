// Emulates elementwise layers.

#include <algorithm>
#include <cmath>

#include "targets/tda4vm/kernels.h"

namespace skerry::tda4vm {
namespace {

/// A kernel that applies `f` to pairs of integers of up to 24 bits. Its result is in multiples of
/// `unit`.
template <class F>
LayerKernel pairwise(const Layer& layer, const FixedPoint& a, const FixedPoint& b, double unit,
                     F f) {
  return [a, b, f, rescale = Requantizer(unit, layer), shape = layer.out().shape](
             std::span<const Tensor> inputs, ThreadPool& pool) {
    const Tensor& x = a.numbers.has_value() ? a.numbers : inputs[0];
    const Tensor& y = b.numbers.has_value() ? b.numbers : inputs[1];
    return Tensors{rescale(combine(x, y, shape, pool, f), pool)};
  };
}

/// A 24-bit integer can be shifted left this far, and a sum of two still fits 64 bits.
constexpr int spare_bits = 37;

}  // namespace

LayerKernel binary(const Layer& layer) {
  const FixedPoint a = fixed_of(layer.in(0));
  const FixedPoint b = fixed_of(layer.in(1));
  if (layer.op == Op::Mul) return pairwise(layer, a, b, a.unit * b.unit, std::multiplies());
  if (layer.op == Op::Div) {
    return pairwise(layer, a, b, std::ldexp(a.unit / b.unit, -spare_bits), [](Index x, Index y) {
      const Index endless = std::numeric_limits<Index>::max();
      return y == 0 ? std::clamp<Index>(x, -1, 1) * endless : (x << spare_bits) / y;
    });
  }
  const double unit = unit_for({a.unit, b.unit}, spare_bits);
  const Index p = std::llrint(a.unit / unit);
  const Index q = std::llrint(b.unit / unit) * (layer.op == Op::Sub ? -1 : 1);
  if (layer.op == Op::Max)
    return pairwise(layer, a, b, unit, [=](Index x, Index y) { return std::max(x * p, y * q); });
  return pairwise(layer, a, b, unit, [=](Index x, Index y) { return x * p + y * q; });
}

LayerKernel prelu(const Layer& layer) {
  constexpr int fraction_bits = 24;
  std::vector<double> slopes = layer.in(1).reals();
  // Any steeper slope would saturate anyway, and this bound keeps the product within 64 bits.
  for (double& slope : slopes) slope = std::clamp(slope, -0x1p20, 0x1p20);
  const FixedPoint x = fixed_of(layer.in(0));
  const FixedPoint fixed_slopes = {
      in_units(slopes, std::ldexp(1.0, -fraction_bits), layer.in(1).shape)};
  return pairwise(
      layer, x, fixed_slopes, std::ldexp(x.unit, -fraction_bits),
      [](Index value, Index slope) { return value < 0 ? value * slope : value << fraction_bits; });
}

LayerKernel clamp(const Layer& layer) {
  return [rescale = Requantizer(layer.in(0).quant.scale(), layer)](std::span<const Tensor> inputs,
                                                                   ThreadPool& pool) {
    return Tensors{rescale(inputs[0], pool)};
  };
}

LayerKernel table(const Layer& layer) {
  const Operand& x = layer.in(0);
  const Index count = Index{1} << bits_of(x);
  const Index first = x.quant.dtype == DType::i8 || x.quant.dtype == DType::i16 ? -count / 2 : 0;
  std::vector<double> reals(count);
  for (Index i = 0; i < count; ++i) reals[i] = static_cast<double>(first + i) * x.quant.scale();

  std::vector<Operand> operands = {retyped(x, DType::f64)};
  operands[0].shape = {count};
  if (layer.in(1)) {
    operands.push_back(layer.in(1));
    operands[1].data = scalar_tensor(layer.in(1).reals()[0], DType::f64);
  }
  const SingleOp function(layer.op, layer.attributes, operands);
  const Tensor results = function(Tensors{Tensor::of({count}, reals)})[0];
  const double step = layer.out().quant.scale();
  ThreadPool alone(1);
  const Tensor entries =
      Requantizer(step, layer)(in_units(to_doubles(results), step, {count}), alone);

  return [entries, first](std::span<const Tensor> inputs, ThreadPool&) {
    const Tensor positions = converted(inputs[0], DType::i32);
    Tensor result(entries.dtype(), positions.shape());
    visit_integer(entries.dtype(), [&]<class T>(T) {
      const std::span<const T> values = entries.values<T>();
      std::ranges::transform(positions.values<std::int32_t>(), result.values<T>().begin(),
                             [&](Index i) { return values[i - first]; });
    });
    return Tensors{result};
  };
}

}  // namespace skerry::tda4vm
