// Attention reaches the rules as two products with Transposes, a scale, a mask and a Softmax
// between them, each of which moves its whole tensor through memory. This rule first has a product
// read and write through strides in place of the Transposes around it, and then makes the rest one
// node. The trap is that a GEMM needs dense rows, so only some permutations can be absorbed.

#include "core/ops/lowered/products.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

using ops::BatchedMatMul;

/// Whether the axis that is dense in memory ends up among the last `count`.
bool keeps_dense_axis(const Ints& perm, int count) {
  return inverse(perm).back() >= std::ssize(perm) - count;
}

/// Has a `Product` write its result transposed, if that leaves its rows dense.
template <class Product>
Vars absorb_output(Rewriter& r, const Node& transposed) {
  const Node* node = r.sole_producer(r.in(transposed, 0));
  const auto* op = ops::as<Product>(node);
  if (op == nullptr || !op->perm_y.empty() || !keeps_dense_axis(perm_of(r, transposed), 1))
    return {};
  Product product = *op;
  product.perm_y = perm_of(r, transposed);
  return {rebuild_as(product, r, *node, r.inputs_of(*node), node->label)};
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

/// How often `x` repeats each head of `source`, by an Expand between two reshapes; else 1.
Index repeats_in(Rewriter& r, Var x, Var& source) {
  const Node* expand = r.producer(input_behind(r, x, Op::Reshape), Op::Expand);
  if (expand == nullptr) return 1;
  const Dims& before = r.in(*expand, 0).dims();
  const Dims& after = r.out(*expand).dims();
  if (before.size() != 5 || after.size() != 5 || x.rank() != 4) return 1;
  Dims same = after;
  same[2] = 1;
  const Dims& merged = x.dims();
  if (before != same || merged[0] != after[0] || merged[3] != after[4] || !merged[1].known() ||
      merged[1] != after[1] * after[2] || merged[1] == 0) {
    return 1;
  }
  source = r.in(*expand, 0);
  return after[2].value();
}

Var without_axis_2(Rewriter& r, Var x) {
  const Node* added = r.producer(x, Op::Unsqueeze);
  const bool undoes = added != nullptr && r.in(*added, 1).is_constant() &&
                      constant_ints(r.in(*added, 1)) == Ints{2};
  return undoes ? r.in(*added, 0) : squeeze(x, {2});
}

/// Has an attention read the heads that several of its queries' share, and not copies of them.
Vars absorb_repeats(Rewriter& r, const Node& node, ops::Attention attention) {
  using enum ops::Attention::Input;
  const auto keeps_heads = [](const Ints& perm) { return perm.empty() || perm[1] == 1; };
  Vars inputs = r.inputs_of(node);
  const Index repeats = repeats_in(r, inputs[keys], inputs[keys]);
  if (attention.repeats > 1 || repeats == 1 || r.out(node).rank() != 4 ||
      repeats != repeats_in(r, inputs[values], inputs[values]) ||
      !keeps_heads(attention.scores.perm_b) || !keeps_heads(attention.perm_v)) {
    return {};
  }
  attention.repeats = repeats;
  for (const int i : {keys, values}) inputs[i] = without_axis_2(r, inputs[i]);
  return {ops::emit(std::move(attention), inputs, node.label)};
}

/// `node`, whose operator is `second`, is the product with the values.
Vars fuse_attention(Rewriter& r, const Node& node, const BatchedMatMul& second) {
  const Var guarded = without_nan_guard(r, r.in(node, 0));
  const Node* softmax =
      guarded ? r.producer(guarded, Op::Softmax) : r.sole_producer(r.in(node, 0), Op::Softmax);
  if (softmax == nullptr || !second.perm_a.empty() || !second.perm_y.empty()) return {};
  const Node* add = r.sole_producer(r.in(*softmax, 0), Op::Add);
  const std::pair<Var, Var> unmasked = {r.in(*softmax, 0), {}};
  for (const auto& [scores, mask] :
       add != nullptr ? both_orders(r, *add) : std::array{unmasked, unmasked}) {
    double scale = 1;
    const Node* product = r.sole_producer(unscaled(r, scores, scale));
    const auto* first = ops::as<BatchedMatMul>(product);
    if (first == nullptr || !first->perm_y.empty() || (mask && !mask.type().dims)) continue;
    const Vars inputs = {unscaled(r, r.in(*product, 0), scale),
                         unscaled(r, r.in(*product, 1), scale), r.in(node, 1), mask};
    const ops::Attention attention = {*first, second.perm_b, static_cast<float>(scale),
                                      static_cast<bool>(guarded)};
    return {ops::emit(attention, inputs, "MatMul+Softmax+MatMul")};
  }
  return {};
}

}  // namespace

bool absorb_transposed_input(Rewriter& r, BatchedMatMul& product, Vars& inputs) {
  for (const int i : {0, 1}) {
    Ints& perm = i == 0 ? product.perm_a : product.perm_b;
    const Node* transposed = r.producer(inputs[i], Op::Transpose);
    if (transposed == nullptr || !perm.empty() || !keeps_dense_axis(perm_of(r, *transposed), i + 1))
      continue;
    inputs[i] = r.in(*transposed, 0);
    perm = perm_of(r, *transposed);
    return true;
  }
  return false;
}

Vars fuse_products(Rewriter& r, const Node& node) {
  if (node.op == Op::Transpose)
    return first_of<absorb_output<BatchedMatMul>, absorb_output<ops::Attention>>(r, node);
  if (const auto* attention = ops::as<ops::Attention>(node))
    return absorb_repeats(r, node, *attention);
  const auto* product = ops::as<BatchedMatMul>(node);
  if (product == nullptr) return {};
  BatchedMatMul strided = *product;
  Vars inputs = r.inputs_of(node);
  if (!absorb_transposed_input(r, strided, inputs)) return fuse_attention(r, node, *product);
  return {ops::emit(strided, inputs, node.label)};
}

}  // namespace skerry::passes
