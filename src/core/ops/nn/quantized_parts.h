#pragma once

// The parts that quantized operators expand into. Scales and zero points broadcast as they are,
// and a zero point may be left out unless it gives the result's type.

#include "core/ops/common/expansions.h"

namespace skerry::ops {

/// `(x - zero) * scale` in float32. No pass moves the scale into the weights of a layer before it.
/// With `keeps_integers`, it is not folded even if `x` is a constant.
Var dequantize(Var x, Var scale, Var zero, bool keeps_integers = false);

/// The type that a DequantizeLinear with these attributes and this type of scale gives.
DType dequantized_dtype(const Attributes& attributes, DType scale);

/// `x / scale`, rounded to even, plus `zero`, saturated to the type of `zero`.
Var quantize(Var x, Var scale, Var zero, bool saturate_floats = true);

/// The same for `sums * factor`.
Var requantize(Var sums, Var factor, Var zero);

/// A scale or zero point that must be one number, as a scalar.
Var per_tensor(Var parameter);

/// A scale or zero point for the whole of a matrix, or for each of its rows or columns.
Var per_row(Var parameter);
Var per_column(Var parameter);

/// A quantized operand of a product.
struct Factor {
  Var values;
  Var zero;
};

// These sums are int32, or float32 for 8-bit floats. `bias` is int32, or none.

Var integer_matmul(Factor a, Factor b, Var bias = {});
Var integer_conv(Factor x, Factor weights, Var bias, Attributes attributes);

// The same sums, still exact, from float products: for operands that no integer layer takes.

Var matmul_in_floats(Factor a, Factor b);
Var conv_in_floats(Factor x, Factor weights, const Attributes& attributes);

}  // namespace skerry::ops
