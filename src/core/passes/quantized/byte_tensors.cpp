#include <algorithm>
#include <cmath>
#include <utility>

#include "core/passes/quantized/rules.h"

namespace skerry::passes {

std::optional<QuantParams> integer_params(Rewriter& r, const Node& node, DType dtype) {
  std::optional<QuantParams> quant = quant_params_of(r.graph(), node);
  // Within these bounds, no product or ratio of three scales overflows.
  const bool suits = quant && quant->dtype == dtype && quant->is_per_tensor() &&
                     quant->scale() > 0x1p-40F && quant->scale() < 0x1p30F &&
                     quant->zero_point() >= quant->lowest() &&
                     quant->zero_point() <= quant->highest();
  return suits ? quant : std::nullopt;
}

std::optional<QuantizedValue> bytes_behind(Rewriter& r, Var x) {
  const Node* node = r.producer(x);
  const auto quant = ops::as<ops::Dequantize>(node) ? byte_params(r, *node) : std::nullopt;
  return quant ? std::optional(QuantizedValue{node->input(0), *quant}) : std::nullopt;
}

std::pair<Var, ByteRange> without_clamps(Rewriter& r, Var x, const QuantParams& quant) {
  Clamp clamp;
  while (const Node* node = r.sole_producer(x)) {
    const std::optional<Clamp> earlier = match_clamp(r.graph(), *node);
    if (!earlier) break;
    clamp = earlier->then(clamp);
    x = r.in(*node, 0);
  }
  // In float32, as QuantizeLinear would round a value at that bound.
  const auto to_byte = [&](float bound) {
    const float integer =
        std::nearbyint(bound / quant.scale()) + static_cast<float>(quant.zero_point());
    return static_cast<int>(std::clamp(integer, 0.0F, 255.0F));
  };
  return {x, {quant.zero_point(), to_byte(clamp.low), to_byte(clamp.high)}};
}

Var flipped(Var bytes) {
  Tensor table(bytes.dtype() == DType::u8 ? DType::i8 : DType::u8, {256});
  for (int i = 0; i < 256; ++i) table.bytes()[i] = static_cast<std::byte>(i ^ 128);
  return ops::emit(ops::Lookup{table}, {bytes}, "Cast");
}

}  // namespace skerry::passes
