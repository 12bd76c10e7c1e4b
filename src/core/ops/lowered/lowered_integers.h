#pragma once

// What the passes that lower quantized graphs share with the integer operators that they make.

#include "backends/cpu/quantized/integer_conv.h"
#include "core/graph/attributes.h"

namespace skerry::ops {

/// The inputs of skerry.IntegerConv. Only the first three are needed.
struct IntegerInput {
  enum { x, weights, zero, bias, scale, shift, residual, count };
};

/// All but the words, which are an input.
cpu::PackedIntegers read_packing(const Attributes& attributes);
void write_packing(Attributes& attributes, const cpu::PackedIntegers& packed);

cpu::ByteRange read_range(const Attributes& attributes);
void write_range(Attributes& attributes, cpu::ByteRange range);

cpu::Combination read_combination(const Attributes& attributes);
void write_combination(Attributes& attributes, const cpu::Combination& combination);

}  // namespace skerry::ops
