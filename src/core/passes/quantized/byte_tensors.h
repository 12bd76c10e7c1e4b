#pragma once

// What the rules for quantized graphs share. They make all 8-bit activations unsigned, which costs
// nothing: a signed one is the same byte with its top bit flipped, and a zero point 128 lower.

#include "core/ops/lowered/integers.h"
#include "core/passes/match.h"
#include "core/passes/quantized/match_layer.h"

namespace skerry::passes {

inline bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

/// Whether `ops::Combine` can compute the node on bytes.
inline bool is_combination(const Node& node) {
  return node.op.is_any_of({Op::Add, Op::Sub, Op::Mul});
}

/// The parameters of a Quantize or Dequantize of unsigned bytes, if the integer operators can take
/// them: one constant scale of ordinary size, and one zero point.
std::optional<QuantParams> byte_params(Rewriter& r, const Node& node);

/// The bytes that `x` is dequantized from, if they have such parameters.
std::optional<QuantizedValue> bytes_behind(Rewriter& r, Var x);

/// Looks through the clamps that compute `x` and that nothing else reads. Gives the value before
/// them, and the range of bytes that is left when `x` is quantized by `quant`.
std::pair<Var, ByteRange> without_clamps(Rewriter& r, Var x, const QuantParams& quant);

/// Unsigned bytes as signed ones that are 128 less, or the reverse.
Var flipped(Var bytes);

}  // namespace skerry::passes
