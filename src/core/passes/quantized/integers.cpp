#include "core/passes/quantized/integers.h"

#include <algorithm>
#include <cmath>

#include "core/passes/match.h"

namespace skerry::passes {

std::optional<Grid> grid_of(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  const auto scale = scalar_for(r.in(node, 1), x);
  const auto zero = scalar_for(r.in(node, 2), x);
  const DType dtype = (node.op == Op::skerry_Quantize ? r.out(node) : x).dtype();
  // Within these bounds, no product or ratio of three scales overflows.
  if (dtype != DType::u8 || !scale || !(*scale > 0x1p-40F && *scale < 0x1p30F) || !zero ||
      *zero != std::clamp(std::floor(*zero), 0.0F, 255.0F)) {
    return std::nullopt;
  }
  return Grid{*scale, static_cast<int>(*zero)};
}

std::optional<Dequantized> bytes_behind(Rewriter& r, Var x) {
  const Node* node = r.producer(x, Op::skerry_Dequantize);
  const auto grid = node != nullptr ? grid_of(r, *node) : std::nullopt;
  return grid ? std::optional<Dequantized>({r.in(*node, 0), *grid}) : std::nullopt;
}

std::pair<Var, cpu::ByteRange> without_clamps(Rewriter& r, Var x, Grid grid) {
  cpu::ByteRange range = {grid.zero};
  const auto rounded = [&](float bound) {
    return static_cast<int>(std::clamp<float>(
        std::nearbyint(bound / grid.scale) + static_cast<float>(grid.zero), range.low, range.high));
  };
  while (const Node* node = r.sole_producer(x)) {
    const auto f = activation_of(r, *node);
    if (!f || f->kind != Activation::Kind::clamp || !(f->alpha <= f->beta)) break;
    range = {grid.zero, rounded(f->alpha), rounded(f->beta)};
    x = r.in(*node, 0);
  }
  return {x, range};
}

Var flipped(Var bytes) {
  Tensor table(bytes.dtype() == DType::u8 ? DType::i8 : DType::u8, {256});
  for (int i = 0; i < 256; ++i) table.bytes()[i] = static_cast<std::byte>(i ^ 128);
  return call(Op::skerry_Lookup, {bytes}, {{"table", table}, {"label", "Cast"}});
}

}  // namespace skerry::passes
