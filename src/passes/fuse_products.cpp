#include "passes/match.h"
#include "passes/rules.h"

namespace skerry::passes {
namespace {

/// Whether the axis that is dense in memory ends up among the last `count`.
bool keeps_dense_axis(const Ints& perm, int count) {
  return inverse(perm).back() >= std::ssize(perm) - count;
}

/// Reads transposed operands where they lie. Rows of the left one must stay dense; the right one is
/// packed, by rows or by columns.
Vars absorb_inputs(Rewriter& r, const Node& node) {
  for (const auto& [i, name] : {std::pair{0, "perm_a"}, {1, "perm_b"}}) {
    const Node* transposed = r.producer(r.in(node, i), "Transpose");
    if (transposed == nullptr || node.attributes.has(name) ||
        !keeps_dense_axis(perm_of(r, *transposed), i + 1))
      continue;
    Vars inputs = r.inputs_of(node);
    inputs[i] = r.in(*transposed, 0);
    Attributes attributes = node.attributes;
    attributes.set({name, perm_of(r, *transposed)});
    return rebuild(r, node, inputs, attributes);
  }
  return {};
}

Vars absorb_output(Rewriter& r, const Node& transposed) {
  const Node* product = r.sole_producer(r.in(transposed, 0), "skerry.MatMul");
  if (product == nullptr || product->attributes.has("perm_y") ||
      !keeps_dense_axis(perm_of(r, transposed), 1))
    return {};
  Attributes attributes = product->attributes;
  attributes.set({"perm_y", perm_of(r, transposed)});
  return rebuild(r, *product, r.inputs_of(*product), attributes);
}

}  // namespace

Vars fuse_products(Rewriter& r, const Node& node) {
  if (node.op == "skerry.MatMul") return absorb_inputs(r, node);
  if (node.op == "Transpose") return absorb_output(r, node);
  return {};
}

}  // namespace skerry::passes
