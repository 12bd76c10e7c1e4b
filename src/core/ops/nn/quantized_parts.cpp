#include "core/ops/nn/quantized_parts.h"

#include <algorithm>
#include "core/ops/nn/convolution.h"

#include "core/ops/lowered/integers.h"

namespace skerry::ops {
namespace {

/// Up to this many products of two differences of bytes add up exactly in float32, in any order.
constexpr Index most_exact_terms = (1 << 24) / (255 * 255);

/// A sum that needs more pieces than this is made in float64.
constexpr Index most_pieces = 256;

Var as_float(Var x, Var like) {
  return x ? cast(x, DType::f32) : like.builder->scalar(0, DType::f32);
}

Var to_integers(Var x, Var scale, Var zero) {
  return emit(Quantize{zero.dtype()},
              {cast(x, DType::f32), cast(scale, DType::f32), as_float(zero, x)});
}

Var centered(Factor x) {
  const DType dtype = x.values.dtype();
  require(bits_of(dtype) == 8 && dtype != DType::boolean, "expected 8-bit numbers, but got {}",
          dtype);
  require(!x.zero || x.zero.dtype() == dtype, "the zero point of {} values should have their type",
          dtype);
  return dequantize(x.values, x.values.builder->scalar(1, DType::f32), x.zero);
}

/// The int32 sums of a product of centered bytes, over `depth` along one axis of each operand and
/// `taps` more. It is cut into pieces that float32 adds exactly.
struct IntegerProduct {
  Var x;
  int x_axis;
  Var weights;
  int weights_axis;
  Index taps;
  bool may_cut;

  Var sum(FunctionRef<Var(Var, Var)> multiply) const {
    const Index depth = weights.dims()[weights_axis].value();
    const Index piece = most_exact_terms / std::max<Index>(taps, 1);
    if (depth <= piece) return cast(multiply(x, weights), DType::i32);
    if (depth > piece * most_pieces || !may_cut) {
      const Var wide = multiply(cast(x, DType::f64), cast(weights, DType::f64));
      return cast(cast(wide, DType::i64), DType::i32);
    }
    Var total;
    for (Index start = 0; start < depth; start += piece) {
      // The last piece takes all that is left, so that a mismatch of depths is still an error.
      const Index stop = start + piece < depth ? start + piece : max_elements;
      const Var part =
          multiply(slice(x, x_axis, start, stop), slice(weights, weights_axis, start, stop));
      total = plus(cast(part, DType::i32), total);
    }
    return total;
  }
};

Var with_bias(Var sums, Var bias) {
  require(!bias || bias.dtype() == DType::i32, "the bias should be int32");
  return plus(sums, bias);
}

}  // namespace

Var dequantize(Var x, Var scale, Var zero, bool keeps_integers) {
  const bool is_direct =
      x.dtype() == DType::u8 || x.dtype() == DType::i8 || x.dtype() == DType::i32;
  return emit(Dequantize{keeps_integers},
              {is_direct ? x : cast(x, DType::f32), cast(scale, DType::f32), as_float(zero, x)});
}

DType dequantized_dtype(const Attributes& attributes, DType scale) {
  const Index code = attributes.integer("output_dtype", 0);
  return code != 0 ? dtype_from_onnx(code) : is_half(scale) ? scale : DType::f32;
}

Var quantize(Var x, Var scale, Var zero, bool saturate_floats) {
  const DType dtype = zero.dtype();
  require((is_integer(dtype) && bits_of(dtype) <= 16) || (is_float(dtype) && bits_of(dtype) <= 8),
          "{} is not a quantized type", dtype);
  if (is_float(dtype)) {
    require_broadcasts_to(scale.dims(), x.dims(), "the scale");
    return call(Op::Cast, {cast(x, DType::f32) / cast(scale, DType::f32) + cast(zero, DType::f32)},
                {{"to", dtype}, {"saturate", saturate_floats ? 1 : 0}});
  }
  if (bits_of(dtype) >= 8) return to_integers(x, scale, zero);
  const Var bytes = to_integers(x, scale, cast(zero, DType::i8));
  const QuantParams limits = {dtype};
  const Var low = scalar_like(bytes, limits.lowest());
  return cast(call(Op::Clip, {bytes, low, scalar_like(bytes, limits.highest())}), dtype);
}

Var requantize(Var sums, Var factor, Var zero) {
  return quantize(dequantize(sums, factor, {}), scalar_like(factor, 1), zero);
}

Var per_tensor(Var parameter) {
  if (!parameter || parameter.type().rank() == 0) return parameter;
  require(!product(parameter.dims()).conflicts(1),
          "expected one scale or zero point for the whole tensor, but got the shape {}",
          parameter.dims());
  return reshape(parameter, {});
}

Var per_column(Var parameter) {
  if (!parameter) return parameter;
  if (product(parameter.dims()).value() == 1) return per_tensor(parameter);
  require(parameter.rank() == 1 || parameter.dims().end()[-2] == 1,
          "expected a scale or zero point for each column, but got the shape {}", parameter.dims());
  return parameter;
}

Var per_row(Var parameter) {
  if (!parameter) return parameter;
  if (product(parameter.dims()).value() == 1) return per_tensor(parameter);
  require(parameter.rank() == 1 || parameter.dims().back() == 1,
          "expected a scale or zero point for each row, but got the shape {}", parameter.dims());
  return parameter.rank() == 1 ? unsqueeze(parameter, {1}) : parameter;
}

Var integer_matmul(Factor a, Factor b, Var bias) {
  if (is_integer(a.values.dtype()) && is_integer(b.values.dtype()))
    return with_bias(call(Op::MatMulInteger, {a.values, b.values, a.zero, b.zero}), bias);
  return plus(call(Op::MatMul, {centered({a.values, per_row(a.zero)}),
                                centered({b.values, per_column(b.zero)})}),
              bias);
}

Var integer_conv(Factor x, Factor weights, Var bias, Attributes attributes) {
  const Var sums = call(Op::ConvInteger, {x.values, weights.values, x.zero, weights.zero},
                        std::move(attributes));
  const Dims& w = weights.values.dims();
  require(!bias || !conflict(bias.dims(), {w[0]}), "the bias should have {} elements", w[0]);
  return with_bias(sums, bias ? along_channels(bias, weights.values.rank()) : bias);
}

Var matmul_in_floats(Factor a, Factor b) {
  const Var x = centered({a.values, per_row(a.zero)});
  const Var weights = centered({b.values, per_column(b.zero)});
  require(weights.rank() > 0, "it cannot multiply a scalar");
  return IntegerProduct{x, -1, weights, std::max(weights.rank() - 2, 0), 1, true}.sum(
      [](Var left, Var right) { return call(Op::MatMul, {left, right}); });
}

Var conv_in_floats(Factor x, Factor weights, const Attributes& attributes) {
  const Shape w = to_shape(weights.values.dims());
  const int rank = static_cast<int>(w.size());
  if (weights.zero && weights.zero.rank() > 0)
    weights.zero = along_channels(weights.zero, rank + 1);
  const ExactConv conv = {ChannelsFirstConv(attributes)};
  const IntegerProduct product = {
      centered({x.values, per_tensor(x.zero)}), 1, centered(weights), 1, element_count(w, 2, rank),
      attributes.integer("group", 1) == 1};
  return product.sum([&](Var image, Var filters) { return emit(conv, {image, filters}, "Conv"); });
}

}  // namespace skerry::ops
