// Layers that suit no fast kernel, in terms of others that do.

#include "core/ops/common/expansions.h"
#include "core/ops/common/window_attributes.h"
#include "core/passes/lower/channels_last.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// A pool over volumes is one over their slices, and then one through them.
Vars pool_by_slices(Rewriter& r, const Node& node) {
  const auto pool = [&](Var images, const Ints& axes) {
    Attributes attributes = node.attributes;
    for (const std::string name : {"kernel_shape", "strides", "dilations", "pads"}) {
      const Ints all = attributes.ints(name);
      Ints some;
      for (std::size_t start = 0; start < all.size(); start += 3) {
        for (const Index axis : axes)
          some.push_back(axis >= 0 ? all[start + axis] : name == "pads" ? 0 : 1);
      }
      if (!all.empty()) attributes.set({name, some});
    }
    return ops::channels_to_last(call(node.op, {ops::channels_from_last(images)}, attributes));
  };
  const Shape x = to_shape(r.in(node, 0).dims());
  const Shape y = to_shape(r.out(node).dims());
  if (element_count(x) == 0 || element_count(y) == 0) return {};
  const Var slices =
      pool(reshape(ops::channels_to_last(r.in(node, 0)), {-1, x[3], x[4], x[1]}), {1, 2});
  const Var volumes = pool(reshape(slices, {x[0], x[2], -1, x[1]}), {0, -1});
  return {ops::channels_from_last(reshape(volumes, {y[0], y[2], y[3], y[4], y[1]}))};
}

/// With several filters for each channel, it is a depthwise layer on copies of the channels.
Vars on_repeated_channels(Rewriter& r, const Node& conv, Index groups, Index copies) {
  Var x = ops::channels_to_last(r.in(conv, 0));
  if (x.dims().back() != groups) return {};
  for (Index made = 1; made < copies; made *= 2) {
    x = call(Op::skerry_Interleave, {x, x},
             {{"label", "Repeat"}, {"first", 0}, {"count", groups * made}});
  }
  Attributes attributes = conv.attributes;
  attributes.set({"group", groups * copies});
  return {call(Op::Conv, {ops::channels_from_last(x), r.in(conv, 1), r.in(conv, 2)}, attributes)};
}

/// A few filters leave most of a vector empty. Shifted copies of them fill it, and give several
/// neighbouring pixels from one wider window.
Vars by_several_pixels(Rewriter& r, const Node& conv, const Shape& w) {
  const cpu::KernelSet& kernels = cpu::as_cpu(r.options().host).kernels;
  const Var bias = r.in(conv, 2);
  const Dims& x = r.in(conv, 0).dims();
  const Dims& y = r.out(conv).dims();
  const bool has_size = all_known(Dims(x.begin() + 2, x.end())) && product(y) != 0;
  if (!has_size || !r.in(conv, 1).is_constant() || (bias && !bias.is_constant())) return {};
  const ops::Filter filter{{}, 1, w[0], w[1], Ints(w.begin() + 2, w.end())};
  if (choose_method(kernels, expected_shape(filter, conv.attributes, y)) != cpu::Method::direct)
    return {};

  Window window = ops::WindowAttributes(conv.attributes)
                      .window(std::span(x).subspan(2), to_dims(filter.kernel));
  WindowAxis& across = window.back();
  Index pixels = kernels.lanes / w[0];
  while (across.out % pixels != 0) --pixels;
  const Index extra = (pixels - 1) * across.stride;
  const bool pays = 3 * (across.kernel + extra) <= 2 * pixels * across.kernel;
  if (!pays || across.dilation != 1 || !is_finite(r.in(conv, 1))) return {};

  Vars filters;
  for (Index shift = 0; shift <= extra; shift += across.stride)
    filters.push_back(
        call(Op::Pad, {r.in(conv, 1), r.ints({shift, extra - shift}), {}, r.ints({-1})}));
  across.stride *= pixels;
  const auto list = [&](std::initializer_list<Index WindowAxis::*> members) {
    Ints values;
    for (const auto member : members) {
      for (const WindowAxis& slide : window) values.push_back(slide.*member);
    }
    return values;
  };
  const Attributes attributes = {{"strides", list({&WindowAxis::stride})},
                                 {"dilations", list({&WindowAxis::dilation})},
                                 {"pads", list({&WindowAxis::pad_begin, &WindowAxis::pad_end})},
                                 {"idle_taps", extra + conv.attributes.integer("idle_taps", 0)},
                                 {"exact", conv.attributes.integer("exact", 0)}};
  const Var wide = call(
      Op::Conv, {r.in(conv, 0), concat(filters, 0), bias ? concat(Vars(pixels, bias), 0) : Var()},
      attributes);
  Ints shape(y.size(), 0);
  shape.end()[-2] = across.out;
  shape.back() = w[0];
  return {ops::channels_from_last(reshape(ops::channels_to_last(wide), shape))};
}

Vars recast_conv(Rewriter& r, const Node& conv) {
  const Shape w = to_shape(r.in(conv, 1).dims());
  const Index groups = conv.attributes.integer("group", 1);
  if (w.size() > 4 || element_count(w) == 0) return {};
  const Index filters = w[0] / groups;
  if (2 * filters > cpu::as_cpu(r.options().host).kernels.lanes) return {};
  if (groups == 1) return by_several_pixels(r, conv, w);
  const bool repeats = w[1] == 1 && (filters == 2 || filters == 4);
  return repeats ? on_repeated_channels(r, conv, groups, filters) : Vars();
}

}  // namespace

Vars recast_layers(Rewriter& r, const Node& node) {
  if (!is_f32(r.out(node)) || node.outputs.size() > 1) return {};
  if (node.op == Op::Conv) return recast_conv(r, node);
  const bool is_pool = node.op == Op::MaxPool || node.op == Op::AveragePool;
  if (!is_pool || node.attributes.ints("kernel_shape").size() != 3) return {};
  return r.in(node, 0).type().concrete() ? pool_by_slices(r, node) : r.defer(node);
}

}  // namespace skerry::passes
