#include <algorithm>
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// The node that gave `x` the open `size`, or null if it has no such size or an input did.
const Node* origin_of(Rewriter& r, Var x, Dim size) {
  const auto has_size = [&](Var v) {
    return v && v.type().dims && std::ranges::count(v.dims(), size) > 0;
  };
  const Node* node = has_size(x) ? r.producer(x) : nullptr;
  while (node != nullptr) {
    const Vars inputs = r.inputs_of(*node);
    const auto source = std::ranges::find_if(inputs, has_size);
    if (source == inputs.end()) break;
    node = r.producer(*source);
  }
  return node;
}

/// Whether `size` is a side of the output of a window, which must fit its input at least once.
bool is_never_zero(Rewriter& r, Var x, Dim size) {
  const Node* node = origin_of(r, x, size);
  if (node == nullptr ||
      (node->op != Op::Conv && node->op != Op::MaxPool && node->op != Op::AveragePool))
    return false;
  const Dims& y = r.out(*node).dims();
  return !node->attributes.text("auto_pad", "").starts_with("SAME") &&
         !node->attributes.flag("ceil_mode") && std::find(y.begin() + 2, y.end(), size) != y.end();
}

}  // namespace

void take_target_literally(Rewriter& r, Node& reshape) {
  const Var x = r.in(reshape, 0);
  const Var target = r.in(reshape, 1);
  if (!x || !target || target.is_constant() || !x.type().dims || !target.type().elements) return;
  bool moves_a_size = false;
  for (int axis = 0; const Dim size : *target.type().elements) {
    const bool stays = axis < x.rank() && x.dims()[axis] == size;
    ++axis;
    if (stays || size.value_or(0) != 0) continue;
    if (!size.is_symbol() || !is_never_zero(r, x, size)) return;
    moves_a_size = true;
  }
  if (moves_a_size) reshape.attributes.set({"allowzero", 1});
}

}  // namespace skerry::passes
