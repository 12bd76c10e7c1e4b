// Instance and group normalization reach the rules as a chain of arithmetic, often on a reshaped
// form of the image, which would take six passes over it and keep its channels first. This rule
// finds that chain and makes it one channels-last node. The trap is the Reshape back: it must be
// shown to restore the image's shape, even where sizes are open.

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/layers.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// `(x - mean) * (scale / sqrt(variance + epsilon)) + shift`, over the axes from 2 on.
struct Normalized : Standardization {
  Var scale;
  Var shift;
};

std::optional<Normalized> normalized(Rewriter& r, const Node& add) {
  const Node* product = r.sole_producer(r.in(add, 0), Op::Mul);
  const Node* divide = product != nullptr ? r.producer(r.in(*product, 1), Op::Div) : nullptr;
  if (divide == nullptr) return {};
  const auto s = standardization(r, r.in(*product, 0), r.in(*divide, 1));
  if (!s || s->x.rank() < 3 || s->axes != ops::axes_between(2, s->x.rank())) return {};
  return Normalized{*s, r.in(*divide, 0), r.in(add, 1)};
}

/// A parameter of `grouped` as one value for each of `channels`, if it varies in no other way.
Var by_channel(Var parameter, Var grouped, Index channels) {
  const Index groups = grouped.dims()[1].value();
  const Index members = channels / groups;
  if (!parameter.is_constant() || parameter.rank() != grouped.rank() - 1) return {};
  const Shape shape = to_shape(parameter.dims());
  const bool by_member = shape[1] == members && grouped.dims()[2] == members;
  if (shape[0] != groups || element_count(shape) != groups * (by_member ? members : 1)) return {};
  const Var size = parameter.builder->ints({groups, members});
  return reshape(call(Op::Expand, {reshape(parameter, {groups, -1}), size}), {channels});
}

/// `s.x` is `image`, or a reshaped form of it.
Vars lowered(Rewriter& r, Var image, const Normalized& s) {
  if (image.rank() < 3 || image.dims()[0] != s.x.dims()[0]) return {};
  const Index channels = image.dims()[1].value();
  const Index groups = s.x.dims()[1].value();
  if (channels == 0 || groups == 0 || channels % groups != 0) return {};
  const Var scale = by_channel(s.scale, s.x, channels);
  const Var shift = by_channel(s.shift, s.x, channels);
  if (!scale || !shift) return {};
  return {ops::channels_from_last(ops::emit(ops::GroupNorm{groups, s.epsilon},
                                            {channels_last(r, image, image.rank()), scale, shift},
                                            "GroupNormalization"))};
}

/// The input of the Reshape that computes `x`, if that turns the channels of an image into groups.
Var ungrouped(Rewriter& r, Var x) {
  const Node* split = r.producer(x, Op::Reshape);
  const Var image = split != nullptr ? r.in(*split, 0) : Var();
  const bool regroups = image && image.type().rank() > 2 && image.dims()[0] == x.dims()[0] &&
                        image.dims()[1] != x.dims()[1];
  return regroups ? image : Var();
}

}  // namespace

Vars lower_group_norm(Rewriter& r, const Node& node) {
  const bool rejoins = node.op == Op::Reshape;
  const Node* add = rejoins ? r.producer(r.in(node, 0)) : &node;
  if (add == nullptr || add->op != Op::Add || !is_f32(r.out(node))) return {};
  const std::optional<Normalized> s = normalized(r, *add);
  if (!s) return {};
  const Var image = ungrouped(r, s->x);
  if (!rejoins) return image ? Vars() : lowered(r, s->x, *s);
  if (!image) return {};
  // A target equal to the image's shape also restores it. If its height is 0, the Reshape copies
  // the size of a group instead, but that is then 0 too.
  const bool restores = image.dims() == r.out(node).dims() ||
                        (s->x.rank() == 3 && r.in(node, 1).type().elements == image.dims());
  return restores ? lowered(r, image, *s) : Vars();
}

}  // namespace skerry::passes
