// Exporters leave nodes that do nothing, and compute shapes that are in fact constant. Both hide
// neighbours from the rules that come later, so this rule removes them first. The trap is a
// Reshape: it reads a size of 0 as "copy", so a target may become constant only where `reshape_to`
// allows it.

#include <algorithm>

#include "core/base/convert.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// With a constant target, the arithmetic that computed it is dropped, and each plan is cheaper.
Vars with_constant_shape(Rewriter& r, const Node& node) {
  const Var shape = r.in(node, 1);
  if (shape.is_constant() || !shape.type().elements) return {};
  const bool inferred_already = std::ranges::count(*shape.type().elements, Dim(-1)) > 0;
  const Var y = reshape_to(r.in(node, 0), r.out(node).dims(), inferred_already);
  return y ? Vars{y} : Vars();
}

/// PyTorch exports `x[::2, ::2]` as one Slice for each axis.
Vars merge_slices(Rewriter& r, const Node& second) {
  const Node* first = r.sole_producer(r.in(second, 0), Op::Slice);
  if (first == nullptr || !r.in(*first, 3) || !r.in(second, 3)) return {};
  const Var x = r.in(*first, 0);
  std::array<Ints, 4> lists;  // Starts, ends, axes and steps
  for (const Node* node : {first, &second}) {
    const std::size_t count = constant_ints(r.in(*node, 1)).size();
    for (int i = 0; i < 4; ++i) {
      const Ints part = r.in(*node, i + 1) ? constant_ints(r.in(*node, i + 1)) : Ints(count, 1);
      for (const Index value : part) {
        const Index entry = i == 2 ? ops::normalize_axis(value, x.rank()) : value;
        if (i == 2 && std::ranges::count(lists[i], entry) > 0) return {};
        lists[i].push_back(entry);
      }
    }
  }
  return {
      call(Op::Slice, {x, r.ints(lists[0]), r.ints(lists[1]), r.ints(lists[2]), r.ints(lists[3])})};
}

/// Small whole powers as products, which are faster and which `recognize` knows.
Vars without_power(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  const Tensor* exponent = r.in(node, 1).constant();
  if (!is_f32(x) || exponent == nullptr || exponent->size() != 1 || exponent->rank() > x.rank())
    return {};
  const double power = to_doubles(*exponent)[0];
  if (power == 2) return {x * x};
  if (power == 3) return {x * x * x};
  return power == 1 ? Vars{x} : Vars();
}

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
  if (node == nullptr || !node->op.is_any_of({Op::Conv, Op::MaxPool, Op::AveragePool}))
    return false;
  const Dims& y = r.out(*node).dims();
  return !node->attributes.text("auto_pad", "").starts_with("SAME") &&
         !node->attributes.flag("ceil_mode") && std::find(y.begin() + 2, y.end(), size) != y.end();
}

}  // namespace

Vars simplify(Rewriter& r, const Node& node) {
  if (node.inputs.empty()) return {};
  const Var x = r.in(node, 0);
  if (node.op == Op::Cast && x.dtype() == r.out(node).dtype() && bits_of(x.dtype()) > 8) return {x};
  if (node.op == Op::Concat && node.inputs.size() == 1) return {x};
  const bool may_do_nothing =
      only_reshapes(node.op) || (node.op == Op::Expand && r.in(node, 1).is_constant());
  if (may_do_nothing && x.dims() == r.out(node).dims()) return {x};
  if (node.op == Op::Reshape) return with_constant_shape(r, node);
  if (node.op == Op::Slice) return merge_slices(r, node);
  if (node.op == Op::Pow) return without_power(r, node);
  return {};
}

void skip_search_for_minus_one(Rewriter& r, Node& expand) {
  const Node* where = r.producer(r.in(expand, 1), Op::Where);
  const Node* equal = where != nullptr ? r.producer(r.in(*where, 0), Op::Equal) : nullptr;
  if (equal == nullptr || r.in(*equal, 0) != r.in(*where, 2) || !r.in(*equal, 1).is_constant())
    return;
  const Type& shape = r.in(*where, 2).type();
  const auto is_size = [](Dim size) { return size.is_symbol() || size.value_or(-1) >= 0; };
  const auto is_negative = [](double number) { return number < 0; };
  if (shape.elements && std::ranges::all_of(*shape.elements, is_size) &&
      shape.dims == r.out(*where).type().dims &&
      std::ranges::all_of(to_doubles(*r.in(*equal, 1).constant()), is_negative)) {
    expand.inputs[1] = where->inputs[2];
  }
}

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
