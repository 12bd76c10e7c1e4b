// Instance and group normalization reach the rules as arithmetic on some reshaped form of an image.

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/layers.h"
#include "core/passes/lower/channels_last.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// `x`, if `mean` is its mean over the axes from 2 on.
Var averaged(Rewriter& r, Var mean) {
  const auto [x, axes] = reduction_behind(r, mean, Op::ReduceMean);
  return x && mean.rank() > 2 && axes == ops::axes_between(2, mean.rank()) ? x : Var();
}

/// `(x - mean) * (scale / sqrt(variance + epsilon)) + shift`
struct Standardized {
  Var x;
  Var scale;
  Var shift;
  float epsilon;
};

std::optional<Standardized> standardized(Rewriter& r, const Node& add) {
  const Node* product = r.sole_producer(r.in(add, 0), Op::Mul);
  const Node* subtract = product != nullptr ? r.producer(r.in(*product, 0), Op::Sub) : nullptr;
  const Node* divide = subtract != nullptr ? r.producer(r.in(*product, 1), Op::Div) : nullptr;
  const Node* root = divide != nullptr ? r.producer(r.in(*divide, 1), Op::Sqrt) : nullptr;
  const Node* sum = root != nullptr ? r.producer(r.in(*root, 0), Op::Add) : nullptr;
  if (sum == nullptr) return {};
  const Var x = r.in(*subtract, 0);
  const Node* square = r.producer(averaged(r, r.in(*sum, 0)), Op::Mul);
  const auto epsilon = scalar_for(r.in(*sum, 1), x);
  if (!epsilon || averaged(r, r.in(*subtract, 1)) != x || square == nullptr ||
      square->inputs != ValueIds(2, subtract->output())) {
    return {};
  }
  return Standardized{x, r.in(*divide, 0), r.in(add, 1), *epsilon};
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
Vars lowered(Rewriter& r, Var image, const Standardized& s) {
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

/// The image whose channels a Reshape has made into the groups `x`, if one has.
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
  const std::optional<Standardized> s = standardized(r, *add);
  if (!s) return {};
  const Var image = ungrouped(r, s->x);
  if (!rejoins) return image ? Vars() : lowered(r, s->x, *s);
  if (!image) return {};
  // A height of 0 in the target copies the size of a group, which is then 0 too.
  const bool restores = image.dims() == r.out(node).dims() ||
                        (s->x.rank() == 3 && r.in(node, 1).type().elements == image.dims());
  return restores ? lowered(r, image, *s) : Vars();
}

}  // namespace skerry::passes
