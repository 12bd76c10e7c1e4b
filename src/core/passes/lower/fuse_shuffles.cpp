// A channel shuffle of two groups (Ma et al., "ShuffleNet V2", 2018) is exported as a Concat, a
// Reshape, a Transpose and a Reshape, and is mostly followed by a Split. Each of those copies the
// tensor. This rule makes them one `Interleave` for each part, as long as no part cuts a pair of
// channels.

#include <algorithm>

#include "core/ops/lowered/layers.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

bool is_last_axis(Index axis, Var x) { return ops::normalize_axis(axis, x.rank()) == x.rank() - 1; }

/// Whether `halves` has the shape of `whole` with the last axis split into `[first, second]`.
bool splits_channels(Var whole, Var halves, Dim first, Dim second) {
  Dims dims = whole.dims();
  dims.back() = first;
  dims.push_back(second);
  return dims == halves.dims();
}

Var interleave(Rewriter& r, const Node& source, Index first, Index count) {
  return ops::emit(ops::Interleave{first, count}, r.inputs_of(source), "Concat+Shuffle");
}

/// The Concat of two halves, reshaped to [..., 2, n], transposed to [..., n, 2] and flattened
/// again.
Vars fuse_shuffle(Rewriter& r, const Node& flatten) {
  const Node* swap = r.sole_producer(r.in(flatten, 0), Op::Transpose);
  const Node* split = swap != nullptr ? r.sole_producer(r.in(*swap, 0), Op::Reshape) : nullptr;
  const Node* join = split != nullptr ? r.producer(r.in(*split, 0), Op::Concat) : nullptr;
  if (join == nullptr || join->inputs.size() != 2 || !is_f32(r.out(*join)) ||
      !is_last_axis(join->attributes.integer("axis"), r.out(*join))) {
    return {};
  }
  const Index half = r.in(*join, 0).dims().back().value();
  if (half == 0 || r.in(*join, 1).dims().back() != half ||
      !splits_channels(r.out(*join), r.out(*split), 2, half) ||
      !splits_channels(r.out(flatten), r.out(*swap), half, 2)) {
    return {};
  }
  Ints perm = perm_of(r, *swap);
  std::swap(perm.back(), perm.end()[-2]);
  return std::ranges::is_sorted(perm) ? Vars{interleave(r, *join, 0, half)} : Vars();
}

/// Channels `start` to `start + size` of the output of `source`, if those are whole pairs.
Var part_of(Rewriter& r, const Node& source, Index start, Index size) {
  if (start % 2 != 0 || size % 2 != 0 || size == 0) return {};
  return interleave(r, source, ops::as<ops::Interleave>(source)->first + start / 2, size / 2);
}

Vars fuse_split(Rewriter& r, const Node& split, const Node& source) {
  if (!is_last_axis(split.attributes.integer("axis", 0), r.out(source))) return {};
  Vars parts;
  Index start = 0;
  for (const ValueId id : split.outputs) {
    const Index size = r.var(id).dims().back().value();
    if (!parts.emplace_back(part_of(r, source, start, size))) return {};
    start += size;
  }
  return parts;
}

Vars fuse_slice(Rewriter& r, const Node& slice, const Node& source) {
  const Ints starts = constant_ints(r.in(slice, 1));
  const bool by_one = !r.in(slice, 4) || constant_ints(r.in(slice, 4)) == Ints{1};
  if (starts.size() != 1 || starts[0] < 0 || !by_one ||
      !is_last_axis(constant_ints(r.in(slice, 3))[0], r.out(source)))
    return {};
  const Var part = part_of(r, source, starts[0], r.out(slice).dims().back().value());
  return part ? Vars{part} : Vars();
}

}  // namespace

Vars fuse_shuffles(Rewriter& r, const Node& node) {
  if (node.op == Op::Reshape) return fuse_shuffle(r, node);
  const Node* source = r.producer(r.in(node, 0));
  if (!ops::as<ops::Interleave>(source)) return {};
  if (node.op == Op::Split) return fuse_split(r, node, *source);
  return node.op == Op::Slice ? fuse_slice(r, node, *source) : Vars();
}

}  // namespace skerry::passes
