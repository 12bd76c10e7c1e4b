#include "core/passes/lower/volumes.h"

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/conv.h"

namespace skerry::passes {

using ops::channels_from_last;
using ops::channels_to_last;

Vars conv_by_slices(Rewriter& r, const Vars& inputs, const ops::WindowAttributes& attributes,
                    SliceConv conv) {
  const Shape x = to_shape(inputs[0].dims());
  const Shape w = to_shape(inputs[1].dims());
  if (element_count(x) == 0) return {};
  const Window window = attributes.window(to_dims({x[2], x[3], x[4]}), to_dims({w[2], w[3], w[4]}));
  const auto& [depth, down, across] = std::tie(window[0], window[1], window[2]);
  const ops::WindowAttributes of_slice(ops::attributes_of({down, across}));
  const Var padded = call(
      Op::Pad,
      {channels_to_last(inputs[0]), r.ints({depth.pad_begin, depth.pad_end}), {}, r.ints({1})});
  Var sum;
  for (Index tap = 0; tap < depth.kernel; ++tap) {
    const Index first = tap * depth.dilation;
    const Var slices =
        slice(padded, 1, first, first + (depth.out - 1) * depth.stride + 1, depth.stride);
    const Var images = channels_from_last(reshape(slices, {-1, x[3], x[4], x[1]}));
    const Var filters = squeeze(slice(inputs[1], 2, tap, tap + 1), {2});
    sum = ops::plus(conv({images, filters, sum ? Var() : inputs[2]}, of_slice), sum);
  }
  return {channels_from_last(
      reshape(channels_to_last(sum), {x[0], depth.out, down.out, across.out, w[0]}))};
}

Vars pool_by_slices(Rewriter& r, const Node& pool) {
  // An axis of -1 is one that this pool leaves as it is.
  const auto pool_along = [&](Var images, const Ints& axes) {
    Attributes attributes = pool.attributes;
    for (const std::string name : {"kernel_shape", "strides", "dilations", "pads"}) {
      const Ints all = attributes.ints(name);
      Ints some;
      for (std::size_t start = 0; start < all.size(); start += 3) {
        for (const Index axis : axes)
          some.push_back(axis >= 0 ? all[start + axis] : name == "pads" ? 0 : 1);
      }
      if (!all.empty()) attributes.set({name, some});
    }
    return channels_to_last(call(pool.op, {channels_from_last(images)}, attributes));
  };
  const Shape x = to_shape(r.in(pool, 0).dims());
  const Shape y = to_shape(r.out(pool).dims());
  if (element_count(x) == 0 || element_count(y) == 0) return {};
  const Var slices =
      pool_along(reshape(channels_to_last(r.in(pool, 0)), {-1, x[3], x[4], x[1]}), {1, 2});
  const Var volumes = pool_along(reshape(slices, {x[0], x[2], -1, x[1]}), {0, -1});
  return {channels_from_last(reshape(volumes, {y[0], y[2], y[3], y[4], y[1]}))};
}

}  // namespace skerry::passes
