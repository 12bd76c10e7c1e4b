// Emulates convolutions and matrix products, with exact sums. The CPU engine multiplies only bytes,
// so a 16-bit product is put together from the products of its bytes.

#include "targets/tda4vm/kernels.h"

namespace skerry::tda4vm {
namespace {

/// A sum of this many products of bytes cannot overflow int32.
constexpr Index most_terms = std::numeric_limits<std::int32_t>::max() / (255 * 255);

/// Digit 0 of a 16-bit number is its low byte, and digit 1 its high byte with the sign.
DType digit_type(DType dtype, int digit) {
  if (size_of(dtype) == 1) return dtype;
  return digit == 1 && dtype == DType::i16 ? DType::i8 : DType::u8;
}

Tensor digit_of(const Tensor& numbers, int digit) {
  if (size_of(numbers.dtype()) == 1) return numbers;
  Tensor digits = converted(numbers, DType::i32);
  for (std::int32_t& x : digits.values<std::int32_t>()) x = digit == 0 ? x & 0xff : x >> 8;
  return converted(digits, digit_type(numbers.dtype(), digit));
}

/// Computes the sums of a layer with constant weights, as one byte product for each pair of an
/// input digit and a weight digit.
class DigitProducts {
 public:
  explicit DigitProducts(const Layer& layer) {
    const bool is_conv = layer.op == Op::Conv;
    Operand x = layer.in(0);
    Operand w = layer.in(1);
    const Tensor weights =
        layer.attributes.flag("transB") ? SingleOp(Op::Transpose, {}, {w})({})[0] : w.data;
    for (int i = 0; i < bits_of(layer.in(0)) / 8; ++i) {
      x.quant.dtype = digit_type(layer.in(0).quant.dtype, i);
      for (int j = 0; j < bits_of(w) / 8; ++j) {
        w.data = digit_of(weights, j);
        parts_.push_back({i, 8 * (i + j),
                          SingleOp(is_conv ? Op::ConvInteger : Op::MatMulInteger,
                                   is_conv ? layer.attributes : Attributes(), {x, w})});
      }
    }
  }

  Tensor operator()(std::span<const Tensor> inputs, ThreadPool& pool) const {
    Tensors sums(parts_.size());
    pool.run(std::ssize(parts_), [&](Index i, int) {
      sums[i] = parts_[i].multiply(Tensors{digit_of(inputs[0], parts_[i].digit)})[0];
    });
    Tensor total = sums[0];
    for (std::size_t i = 1; i < sums.size(); ++i) {
      total = combine(total, sums[i], total.shape(), pool,
                      [shift = parts_[i].shift](Index a, Index b) { return a + (b << shift); });
    }
    return total;
  }

 private:
  struct Part {
    int digit;  ///< Which digit of the input it reads
    int shift;
    SingleOp multiply;
  };
  std::vector<Part> parts_;
};

using Summation = std::function<Tensor(std::span<const Tensor>, ThreadPool&)>;

Summation summation_of(const Layer& layer) {
  if (layer.op != Op::ConvTranspose && layer.in(1).is_constant() && !layer.in(0).is_constant() &&
      layer.macs() / layer.out().size() <= most_terms) {
    return DigitProducts(layer);
  }
  // float64 is slower, but it also holds a sum of up to 2^21 products of 16-bit integers exactly.
  const SingleOp multiply(layer.op, layer.attributes,
                          {retyped(layer.in(0), DType::f64), retyped(layer.in(1), DType::f64)});
  return [multiply](std::span<const Tensor> inputs, ThreadPool&) { return multiply(inputs)[0]; };
}

/// The bias in the unit of the sums, shaped to broadcast over them.
Tensor bias_of(const Layer& layer, double unit) {
  const Operand& bias = layer.in(2);
  if (!bias) return {};
  const Shape shape = layer.op.is_any_of({Op::Conv, Op::ConvTranspose})
                          ? per_channel(bias.size(), layer.out().rank())
                          : bias.shape;
  if (bias.quant.scales == Floats{static_cast<float>(unit)} && bias.quant.zero_point() == 0)
    return converted(bias.data, DType::i64).reshaped(shape);
  return in_units(bias.reals(), unit, shape);
}

}  // namespace

LayerKernel product(const Layer& layer) {
  const double unit = static_cast<double>(layer.in(0).quant.scale()) * layer.in(1).quant.scale();
  return
      [sum = summation_of(layer), bias = bias_of(layer, unit), rescale = Requantizer(unit, layer),
       shape = layer.out().shape](std::span<const Tensor> inputs, ThreadPool& pool) {
        const Tensor sums = sum(inputs, pool);
        return Tensors{
            rescale(bias.has_value() ? combine(sums, bias, shape, pool, std::plus()) : sums, pool)};
      };
}

}  // namespace skerry::tda4vm
