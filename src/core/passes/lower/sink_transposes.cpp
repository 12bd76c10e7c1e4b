// Lowering leaves a Transpose before and after every layer. This rule rebuilds the node after a
// Transpose on that Transpose's source, and transposes the result instead. So each Transpose moves
// toward the outputs until it meets its inverse, and both go. The trap is a node with several
// inputs, where following one Transpose adds others: it does so only if it saves at least as many
// as it adds.

#include <algorithm>

#include "core/ops/common/attention.h"
#include "core/ops/common/expansions.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

using ops::axes_between;

/// `axes` of a transposed value, as axes of its source.
Ints in_source(Ints axes, const Ints& perm) {
  for (Index& axis : axes) axis = perm[ops::normalize_axis(axis, static_cast<int>(perm.size()))];
  return axes;
}

/// The permutation that is left once a reduction has dropped those axes of the source.
Ints without_axes(const Ints& perm, const Ints& source_axes) {
  Ints rest;
  for (const Index axis : perm) {
    if (std::ranges::count(source_axes, axis) > 0) continue;
    rest.push_back(axis -
                   std::ranges::count_if(source_axes, [&](Index gone) { return gone < axis; }));
  }
  return rest;
}

/// Builds `node` on the source of a transposed input, and transposes its outputs instead.
class Sinker {
 public:
  Sinker(Rewriter& r, const Node& node, Ints perm) : r_(r), node_(node), perm_(std::move(perm)) {}

  /// For operators that treat all inputs alike.
  Vars through_all_inputs() {
    if (std::ranges::any_of(inputs_, [&](Var x) { return x && x.rank() > std::ssize(perm_); }))
      return {};
    if (node_.op == Op::Concat) move_axis();
    for (Var& x : inputs_) {
      if (x && x.rank() > 0 && !(node_.op == Op::Clip && &x != inputs_.data())) x = source_of(x);
    }
    return finish(perm_);
  }

  Vars through_first_input() {
    const OpType& op = node_.op;
    Ints perm = perm_;
    if (op == Op::Split) {
      move_axis();
    } else if (op == Op::Slice) {
      move_axes_input(3, inputs_[1].dims().at(0).value());
    } else if (op == Op::Pad) {
      move_axes_input(3, perm_.size());
    } else if (op == Op::Resize) {
      const Ints axes = attributes_.ints("axes");
      attributes_.set(
          {"axes", in_source(axes.empty() ? axes_between(0, perm_.size()) : axes, perm_)});
    } else if (op.name().starts_with("Reduce") && r_.in(node_, 1) &&
               !constant_ints(inputs_[1]).empty()) {
      const Ints axes = move_axes_input(1, 0);
      if (!attributes_.flag("keepdims", true)) perm = without_axes(perm_, axes);
    } else if (op == Op::Shape) {
      const auto rank = std::ssize(perm_);
      const Var order = slice(r_.ints(perm_), 0, attributes_.integer("start", 0),
                              attributes_.integer("end", rank));
      return {call(Op::Gather, {shape_of(source_of(inputs_[0])), order})};
    } else if (!ops::as<ops::CheckSizes>(node_)) {
      return {};
    }
    inputs_[0] = source_of(inputs_[0]);
    return finish(perm);
  }

 private:
  /// The value whose transposition by `perm_` is `x`, with axes of size 1 added to reach that rank.
  Var source_of(Var x) {
    const Node* transposed = r_.producer(x, Op::Transpose);
    if (transposed != nullptr && perm_of(r_, *transposed) == perm_) return r_.in(*transposed, 0);
    return shared_transpose(r_, unsqueeze(x, axes_between(0, perm_.size() - x.rank())),
                            inverse(perm_));
  }

  void move_axis() {
    attributes_.set({"axis", in_source({attributes_.integer("axis", 0)}, perm_)[0]});
  }

  /// Renames the axes that input `i` lists. If it is left out, it stands for the first `count`.
  Ints move_axes_input(int i, std::size_t count) {
    Ints axes =
        in_source(r_.in(node_, i) ? constant_ints(inputs_[i]) : axes_between(0, count), perm_);
    inputs_.resize(std::max<std::size_t>(inputs_.size(), i + 1));
    inputs_[i] = r_.ints(axes);
    return axes;
  }

  Vars finish(const Ints& perm) {
    // The rule must not see the new node: it would follow the Transposes that `source_of` has just
    // made, and so undo its own work.
    Vars outputs = rebuild(r_, node_, inputs_, attributes_, Rewriter::Again::no);
    for (Var& y : outputs) y = perm.empty() ? y : transpose(y, perm);
    return outputs;
  }

  Rewriter& r_;
  const Node& node_;
  const Ints perm_;
  Vars inputs_ = r_.inputs_of(node_);
  Attributes attributes_ = node_.attributes;
};

/// Axes of a Reshape's input, and the axes of its output that hold the same elements.
struct Regrouping {
  Ints from;
  Ints to;
};

/// How a Reshape from `x` to `y` splits and merges axes. Empty if the sizes do not show it.
std::vector<Regrouping> regroupings(const Dims& x, const Dims& y) {
  std::vector<Regrouping> groups;
  Index i = 0;
  Index j = 0;
  while (i < std::ssize(x) || j < std::ssize(y)) {
    Regrouping& group = groups.emplace_back();
    const bool both_left = i < std::ssize(x) && j < std::ssize(y);
    if (both_left && x[i] == y[j]) {
      group = {{i++}, {j++}};
    } else if (i < std::ssize(x) && x[i] == 1) {
      group.from = {i++};
    } else if (j < std::ssize(y) && y[j] == 1) {
      group.to = {j++};
    } else {
      for (Index have = 1, want = 1; group.to.empty() || have != want;) {
        const bool from_x = have <= want;
        if (from_x ? i == std::ssize(x) : j == std::ssize(y)) return {};
        (from_x ? have : want) *= (from_x ? x[i] : y[j]).value();
        from_x ? group.from.push_back(i++) : group.to.push_back(j++);
        if (have == 0 || want == 0) return {};
      }
    }
  }
  return groups;
}

/// A Reshape that splits axes, or merges some that are neighbours in the source too, can be made
/// on the source. A channel shuffle merges others, but still gains by staying channels-last.
Vars through_reshape(Rewriter& r, const Node& node, const Node& transposed) {
  const Ints perm = perm_of(r, transposed);
  const Dims& y = r.out(node).dims();
  std::vector<Regrouping> groups = regroupings(r.in(node, 0).dims(), y);
  if (groups.empty() || y.empty()) return {};
  // New axes of size 1 come first, in their own order.
  std::ranges::sort(groups, {}, [&](const Regrouping& g) {
    return g.from.empty() ? g.to[0] - max_rank : perm[g.from[0]];
  });
  Ints before;
  Ints after;
  Dims dims;
  for (const Regrouping& group : groups) {
    for (const Index axis : group.from) before.push_back(perm[axis]);
    for (const Index axis : group.to) {
      after.push_back(axis);
      dims.push_back(y[axis]);
    }
  }
  if (!std::ranges::is_sorted(before) && after != Ints{0, 2, 3, 1}) return {};
  const Var source = reshape_to(transpose(r.in(transposed, 0), before), dims);
  return source ? Vars{transpose(source, inverse(after))} : Vars();
}

Vars merge_transposes(Rewriter& r, const Node& node) {
  const Ints perm = perm_of(r, node);
  if (std::ranges::is_sorted(perm) && r.in(node, 0).type().dims) return {r.in(node, 0)};
  const Node* first = r.producer(r.in(node, 0), Op::Transpose);
  if (first == nullptr) return {};
  return {transpose(r.in(*first, 0), in_source(perm, perm_of(r, *first)))};
}

}  // namespace

Vars sink_transposes(Rewriter& r, const Node& node) {
  if (node.op == Op::Transpose) return merge_transposes(r, node);
  if (node.op == Op::Concat || ops::definition_of(node).is(ops::elementwise)) {
    // `balance` counts the Transposes that following the first one saves. That of a constant is
    // folded, and that of a single row moves no data.
    const Node* leader = nullptr;
    int balance = 0;
    for (const Var x : r.inputs_of(node)) {
      if (!x || x.is_constant()) continue;
      const Node* transposed = r.producer(x, Op::Transpose);
      if (leader == nullptr) leader = transposed;
      const bool is_flat = std::ranges::count(x.dims(), Dim(1)) >= x.rank() - 1;
      balance += transposed != nullptr && perm_of(r, *transposed) == perm_of(r, *leader) ? 1
                 : is_flat                                                               ? 0
                                                                                         : -1;
    }
    // On a tie it follows a Transpose out of channels-last, which the next layer would cancel.
    const bool from_layer =
        leader != nullptr && perm_of(r, *leader)[1] == std::ssize(perm_of(r, *leader)) - 1;
    if (leader == nullptr || balance < (from_layer ? 0 : 1)) return {};
    return Sinker(r, node, perm_of(r, *leader)).through_all_inputs();
  }
  const Node* transposed = r.producer(r.in(node, 0), Op::Transpose);
  if (transposed == nullptr) return {};
  if (only_reshapes(node.op)) return through_reshape(r, node, *transposed);
  return Sinker(r, node, perm_of(r, *transposed)).through_first_input();
}

}  // namespace skerry::passes
