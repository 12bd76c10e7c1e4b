#pragma once

// What the passes that lower quantized graphs share with the integer operators that they make.

#include "graph/attributes.h"
#include "kernels/integer_conv.h"

namespace skerry::ops {

/// The inputs of skerry.IntegerConv. Only the first three are needed.
struct IntegerInput {
  enum { x, weights, zero, bias, scale, shift, residual, count };
};

/// All but the words, which are an input.
kernels::PackedIntegers read_packing(const Attributes& attributes);
void write_packing(Attributes& attributes, const kernels::PackedIntegers& packed);

kernels::ByteRange read_range(const Attributes& attributes);
void write_range(Attributes& attributes, kernels::ByteRange range);

kernels::Combination read_combination(const Attributes& attributes);
void write_combination(Attributes& attributes, const kernels::Combination& combination);

}  // namespace skerry::ops
