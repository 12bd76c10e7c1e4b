// The attention kernel holds whole rows of its queries, keys and values in shared memory. Heads
// that are too wide for that, or whose width is open, go back to two products and a softmax.

#include "backends/gpu/lower/rules.h"
#include "core/ops/lowered/products.h"

namespace skerry::gpu {

Vars unfuse_wide_attention(passes::Rewriter& r, const Node& node) {
  constexpr Index most_width = 128;
  const auto* op = ops::as<ops::Attention>(node);
  if (op == nullptr) return {};
  using enum ops::Attention::Input;
  const auto is_narrow = [&](int input, const Ints& perm) {
    const auto& dims = r.in(node, input).type().dims;
    const Dim width = dims ? ops::permuted(*dims, perm).back() : Dim();
    return width.known() && width.value() <= most_width;
  };
  if (is_narrow(queries, op->scores.perm_a) && is_narrow(values, op->perm_v)) return {};
  return {op->unfused(r.inputs_of(node))};
}

}  // namespace skerry::gpu
