#include "ops/quantized.h"

#include <algorithm>
#include <cmath>

#include "base/convert.h"

namespace skerry::ops {
namespace {

/// Float32 adds whole numbers exactly, in any order, while their magnitudes sum to at most this.
constexpr double exact_limit = 1 << 24;

/// The largest distance of a byte from its zero point.
constexpr double widest_byte = 255;

/// A sum that needs more pieces than this is made in float64.
constexpr Index most_pieces = 256;

Var as_float(Var x, Var like) {
  return x ? cast(x, DType::f32) : like.builder->scalar(0, DType::f32);
}

Var to_integers(Var x, Var scale, Var zero, bool multiplies) {
  return call("skerry.Quantize", {cast(x, DType::f32), cast(scale, DType::f32), as_float(zero, x)},
              {{"to", zero.dtype()}, {"multiplies", multiplies ? 1 : 0}});
}

Var centered(Factor x) {
  const DType dtype = x.values.dtype();
  require(bits_of(dtype) == 8 && dtype != DType::boolean, "expected 8-bit numbers, but got {}",
          dtype);
  require(!x.zero || x.zero.dtype() == dtype, "the zero point of {} values should have their type",
          dtype);
  return dequantize(x.values, x.values.builder->scalar(1, DType::f32), x.zero);
}

/// Weights seen as [outer, depth, taps, inner], where each sum runs over the depth and the taps.
struct Layout {
  Index depth;
  Index taps;
  Index inner;
};

/// Cuts the depth into pieces whose sums stay within `limit` for any input, and gives the end of
/// each. Empty if that cannot be done. Known weights allow far longer pieces than unknown ones.
Ints exact_pieces(Var weights, Layout layout, double limit) {
  const auto [depth, taps, inner] = layout;
  const double most = limit / widest_byte;
  const double worst = widest_byte * static_cast<double>(taps);
  if (worst * static_cast<double>(depth) <= most) return {depth};
  const Tensor* known = weights.constant();
  if (known != nullptr && known->size() == 0) return {depth};
  const Index outer = known != nullptr ? known->size() / (depth * taps * inner) : 0;
  std::vector<float> sums(known != nullptr ? outer * inner : 1);
  const auto add_slice = [&](Index d) {
    if (known == nullptr) return (sums[0] += static_cast<float>(worst)) <= most;
    for (Index o = 0; o < outer; ++o) {
      const float* w = known->values<float>().data() + (o * depth + d) * taps * inner;
      for (Index t = 0; t < taps; ++t) {
        for (Index i = 0; i < inner; ++i) sums[o * inner + i] += std::abs(w[t * inner + i]);
      }
    }
    return std::ranges::all_of(sums, [&](float sum) { return sum <= most; });
  };
  Ints ends;
  for (Index d = 0; d < depth; ++d) {
    if (add_slice(d)) continue;
    ends.push_back(d);
    std::ranges::fill(sums, 0);
    if (!add_slice(d) || std::ssize(ends) == most_pieces) return {};
  }
  ends.push_back(depth);
  return ends;
}

/// A product of whole numbers, which sums over one axis of each operand.
struct IntegerProduct {
  Var x;
  int x_axis;
  Var weights;
  int weights_axis;
  Layout layout;
  bool may_cut;

  /// `bias` broadcasts to the product.
  Var sum(FunctionRef<Var(Var, Var)> multiply, Var bias) const {
    require(!bias || bias.dtype() == DType::i32, "the bias should be int32");
    double headroom = bias && !bias.is_constant() ? exact_limit : 0;
    for (const double b : bias.is_constant() ? to_doubles(*bias.constant()) : std::vector<double>())
      headroom = std::max(headroom, std::abs(b));
    const bool float_bias = headroom <= exact_limit / 2;
    const Ints ends = exact_pieces(weights, layout, exact_limit - (float_bias ? headroom : 0));

    if (ends.size() == 1 && float_bias)
      return plus(multiply(x, weights), bias ? cast(bias, DType::f32) : bias);
    if (ends.size() == 1) return cast(multiply(x, weights), DType::i32) + bias;
    if (ends.empty() || !may_cut) {
      const Var wide = multiply(cast(x, DType::f64), cast(weights, DType::f64));
      return plus(cast(cast(wide, DType::i64), DType::i32), bias);
    }
    Var total = bias;
    Index start = 0;
    for (const Index end : ends) {
      // The last piece takes all that is left, so that a mismatch of depths is still an error.
      const Index stop = end == ends.back() ? max_elements : end;
      const Var piece =
          multiply(slice(x, x_axis, start, stop), slice(weights, weights_axis, start, stop));
      total = plus(cast(piece, DType::i32), total);
      start = end;
    }
    return total;
  }
};

}  // namespace

Var dequantize(Var x, Var scale, Var zero) {
  const bool is_direct =
      x.dtype() == DType::u8 || x.dtype() == DType::i8 || x.dtype() == DType::i32;
  return call("skerry.Dequantize",
              {is_direct ? x : cast(x, DType::f32), cast(scale, DType::f32), as_float(zero, x)});
}

Var quantize(Var x, Var scale, Var zero, bool saturate_floats) {
  const DType dtype = zero.dtype();
  require((is_integer(dtype) && bits_of(dtype) <= 16) || (is_float(dtype) && bits_of(dtype) <= 8),
          "{} is not a quantized type", dtype);
  if (is_float(dtype)) {
    require_broadcasts_to(scale.dims(), x.dims(), "the scale");
    return call("Cast", {cast(x, DType::f32) / cast(scale, DType::f32) + cast(zero, DType::f32)},
                {{"to", dtype}, {"saturate", saturate_floats ? 1 : 0}});
  }
  if (bits_of(dtype) >= 8) return to_integers(x, scale, zero, false);
  const Var bytes = to_integers(x, scale, cast(zero, DType::i8), false);
  const int count = 1 << bits_of(dtype);
  const int least = dtype == DType::i4 || dtype == DType::i2 ? -count / 2 : 0;
  return cast(
      call("Clip", {bytes, scalar_like(bytes, least), scalar_like(bytes, least + count - 1)}),
      dtype);
}

Var requantize(Var sums, Var factor, Var zero) {
  if (is_integer(zero.dtype())) return to_integers(sums, factor, zero, true);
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
  const Var x = centered({a.values, per_row(a.zero)});
  const Var weights = centered({b.values, per_column(b.zero)});
  const auto multiply = [](Var left, Var right) { return call("MatMul", {left, right}); };
  if (is_float(a.values.dtype()) || is_float(b.values.dtype()))
    return plus(multiply(x, weights), bias);
  require(weights.rank() > 0, "it cannot multiply a scalar");
  const int axis = std::max(weights.rank() - 2, 0);
  const Index columns = weights.rank() > 1 ? weights.dims().back().value_or(1) : 1;
  const Layout layout = {weights.dims()[axis].value(), 1, columns};
  return IntegerProduct{x, -1, weights, axis, layout, true}.sum(multiply, bias);
}

Var integer_conv(Factor x, Factor weights, Var bias, Attributes attributes) {
  const Shape w = to_shape(weights.values.dims());
  const int rank = static_cast<int>(w.size());
  require(rank >= 3, "the weights should have at least 3 axes");
  require(is_integer(x.values.dtype()) && is_integer(weights.values.dtype()),
          "the input and the weights should be int8 or uint8");
  if (weights.zero && weights.zero.rank() > 0)
    weights.zero = along_channels(weights.zero, rank + 1);
  require(!bias || !conflict(bias.dims(), {w[0]}), "the bias should have {} elements", w[0]);
  attributes.set({"exact", 1});
  const auto multiply = [&](Var image, Var filters) {
    return call("Conv", {image, filters}, attributes);
  };
  const IntegerProduct product = {centered({x.values, per_tensor(x.zero)}),
                                  1,
                                  centered(weights),
                                  1,
                                  {w[1], element_count(w, 2, rank), 1},
                                  attributes.integer("group", 1) == 1};
  return product.sum(multiply, bias ? along_channels(bias, rank) : bias);
}

}  // namespace skerry::ops
