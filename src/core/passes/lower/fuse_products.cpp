#include "core/passes/match.h"
#include "core/passes/rules.h"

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
    const Node* transposed = r.producer(r.in(node, i), Op::Transpose);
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
  const Node* product = r.sole_producer(r.in(transposed, 0), Op::skerry_MatMul);
  if (product == nullptr) product = r.sole_producer(r.in(transposed, 0), Op::skerry_Attention);
  if (product == nullptr || product->attributes.has("perm_y") ||
      !keeps_dense_axis(perm_of(r, transposed), 1))
    return {};
  Attributes attributes = product->attributes;
  attributes.set({"perm_y", perm_of(r, transposed)});
  return rebuild(r, *product, r.inputs_of(*product), attributes);
}

/// Strips from `x` a positive scalar factor that nothing else needs, and multiplies `scale` by it.
Var unscaled(Rewriter& r, Var x, double& scale) {
  for (OpType op : {Op::Mul, Op::Div}) {
    const Node* node = r.sole_producer(x, op);
    if (node == nullptr) continue;
    for (const auto& [rest, factor] : both_orders(r, *node)) {
      const float number = scalar_for(factor, rest).value_or(0);
      if (!(number > 1e-6F && number < 1e6F) || (op == Op::Div && rest != r.in(*node, 0))) continue;
      scale = op == Op::Mul ? scale * number : scale / number;
      return rest;
    }
  }
  return x;
}

/// The `x` of `Where(IsNaN(x), 0, x)`, which PyTorch puts after the softmax of an attention.
Var without_nan_guard(Rewriter& r, Var guarded) {
  const Node* where = r.sole_producer(guarded, Op::Where);
  const Node* negation = where ? r.sole_producer(r.in(*where, 0), Op::Xor) : nullptr;
  const Node* equal = negation ? r.sole_producer(r.in(*negation, 0), Op::Equal) : nullptr;
  if (equal == nullptr) return {};
  const Var x = r.in(*where, 2);
  const Tensor* flip = r.in(*negation, 1).constant();
  const bool matches = r.in(*equal, 0) == x && r.in(*equal, 1) == x && r.uses(x) == 3 &&
                       flip != nullptr && flip->rank() == 0 && flip->values<bool>()[0] &&
                       scalar_for(r.in(*where, 1), x) == 0.0F;
  return matches ? x : Var{};
}

/// `node` is the product with the values.
Vars fuse_attention(Rewriter& r, const Node& node) {
  const Var guarded = without_nan_guard(r, r.in(node, 0));
  const Node* softmax =
      guarded ? r.producer(guarded, Op::Softmax) : r.sole_producer(r.in(node, 0), Op::Softmax);
  if (softmax == nullptr || node.attributes.has("perm_a") || node.attributes.has("perm_y"))
    return {};
  const Node* add = r.sole_producer(r.in(*softmax, 0), Op::Add);
  const std::pair<Var, Var> unmasked = {r.in(*softmax, 0), {}};
  for (const auto& [scores, mask] :
       add != nullptr ? both_orders(r, *add) : std::array{unmasked, unmasked}) {
    double scale = 1;
    const Node* product = r.sole_producer(unscaled(r, scores, scale), Op::skerry_MatMul);
    if (product == nullptr || product->attributes.has("perm_y") || (mask && !mask.type().dims))
      continue;
    const Vars inputs = {unscaled(r, r.in(*product, 0), scale),
                         unscaled(r, r.in(*product, 1), scale), r.in(node, 1), mask};
    Attributes attributes = product->attributes;
    attributes.set({"label", "MatMul+Softmax+MatMul"});
    attributes.set({"scale", static_cast<float>(scale)});
    attributes.set({"perm_v", node.attributes.ints("perm_b")});
    if (guarded) attributes.set({"zeroes_nan", 1});
    return {call(Op::skerry_Attention, inputs, attributes)};
  }
  return {};
}

}  // namespace

Vars fuse_products(Rewriter& r, const Node& node) {
  if (node.op == Op::Transpose) return absorb_output(r, node);
  if (node.op != Op::skerry_MatMul) return {};
  const Vars absorbed = absorb_inputs(r, node);
  return absorbed.empty() ? fuse_attention(r, node) : absorbed;
}

}  // namespace skerry::passes
