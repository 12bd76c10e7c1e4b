#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/layer_attributes.h"
#include "core/passes/lower/channels_last.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

Var packed(Rewriter& r, Var weights, const ops::Filter& filter, bool channels_first) {
  Attributes attributes = {
      {"channels_first", channels_first ? 1 : 0},
      {"size", packed_size(cpu::as_cpu(r.options().host).kernels, filter.method, filter.shape())}};
  filter.write(attributes);
  return r.shared(Op::skerry_Pack, weights, attributes);
}

/// The weights of a skerry.Conv, whose `attributes` then describe them.
Var layer_weights(Rewriter& r, Var weights, const ops::Filter& filter, bool channels_first,
                  Attributes& attributes) {
  filter.write(attributes);
  if (r.options().packs) return packed(r, weights, filter, channels_first);
  attributes.set({"filter_axis", channels_first ? 1 : 0});
  return weights;
}

/// A convolution over volumes is a sum, over the kernel's depth, of convolutions over their slices.
Vars by_slices(Rewriter& r, const Node& node, const Shape& w) {
  const Shape x = to_shape(r.in(node, 0).dims());
  if (element_count(x) == 0) return {};
  const Window window = ops::WindowAttributes(node.attributes)
                            .window(to_dims({x[2], x[3], x[4]}), to_dims({w[2], w[3], w[4]}));
  const auto& [depth, down, across] = std::tie(window[0], window[1], window[2]);
  const Attributes attributes = {
      {"group", node.attributes.integer("group", 1)},
      {"exact", node.attributes.integer("exact", 0)},
      {"strides", Ints{down.stride, across.stride}},
      {"dilations", Ints{down.dilation, across.dilation}},
      {"pads", Ints{down.pad_begin, across.pad_begin, down.pad_end, across.pad_end}}};
  const Var padded = call(Op::Pad, {transpose(r.in(node, 0), to_channels_last(5)),
                                    r.ints({depth.pad_begin, depth.pad_end}),
                                    {},
                                    r.ints({1})});
  Var sum;
  for (Index tap = 0; tap < depth.kernel; ++tap) {
    const Index first = tap * depth.dilation;
    const Var slices =
        slice(padded, 1, first, first + (depth.out - 1) * depth.stride + 1, depth.stride);
    const Var images = transpose(reshape(slices, {-1, x[3], x[4], x[1]}), {0, 3, 1, 2});
    const Var filters = squeeze(slice(r.in(node, 1), 2, tap, tap + 1), {2});
    const Var part = call(Op::Conv, {images, filters, sum ? Var() : r.in(node, 2)}, attributes);
    sum = sum ? part + sum : part;
  }
  const Var volumes =
      reshape(transpose(sum, {0, 2, 3, 1}), {x[0], depth.out, down.out, across.out, w[0]});
  return {transpose(volumes, inverse(to_channels_last(5)))};
}

Vars lower_conv(Rewriter& r, const Node& node) {
  const Var weights = r.in(node, 1);
  const Shape w = to_shape(weights.dims());
  if (weights.dtype() != DType::f32 || w.size() > 5 || element_count(w) == 0) return {};
  if (w.size() == 5) return by_slices(r, node, w);
  if (r.in(node, 2) && !r.in(node, 2).type().concrete()) return r.defer(node);
  const Index groups = node.attributes.integer("group", 1);
  ops::Filter filter{{}, groups, w[0] / groups, w[1], Ints(w.begin() + 2, w.end())};

  const ConvShape shape = expected_shape(filter, node.attributes, r.out(node).dims());
  filter.method = choose_method(cpu::as_cpu(r.options().host).kernels, shape, r.options().bf16);
  // Winograd's transforms round, even where the sums of an integer convolution would not.
  if (node.attributes.flag("exact") && filter.method != cpu::Method::depthwise) {
    filter.method = cpu::Method::direct;
  }

  Attributes attributes = window_attributes_of(node);
  const Vars inputs = {r.in(node, 0), layer_weights(r, weights, filter, false, attributes),
                       r.in(node, 2)};
  return {call_channels_last(r, Op::skerry_Conv, weights.rank(), inputs, attributes)};
}

Vars lower_pool(Rewriter& r, const Node& node) {
  const int axes = static_cast<int>(node.attributes.ints("kernel_shape").size());
  const bool of_bytes = r.in(node, 0).dtype() == DType::u8 && node.op == Op::MaxPool;
  if ((!is_f32(r.in(node, 0)) && !of_bytes) || axes > 2 || node.outputs.size() > 1) return {};
  const Pooling average =
      node.attributes.flag("count_include_pad") ? Pooling::padded_average : Pooling::average;
  Attributes attributes = window_attributes_of(node);
  attributes.set(
      {"pooling", static_cast<int>(node.op == Op::MaxPool ? Pooling::maximum : average)});
  return {call_channels_last(r, Op::skerry_Pool, axes + 2, {r.in(node, 0)}, attributes)};
}

Vars lower_product(Rewriter& r, const Node& node) {
  Var a = r.in(node, 0);
  Var b = r.in(node, 1);
  if (r.out(node).dtype() != DType::f32) return {};
  const bool is_gemm = node.op == Op::Gemm;
  const bool transposed = is_gemm && node.attributes.flag("transB");
  const bool is_matrix = b.rank() == 2 && all_known(b.dims()) && product(b.dims()) != 0;
  if (!is_matrix && a.rank() == 1)
    return {squeeze(call(Op::MatMul, {unsqueeze(a, {0}), b}), {b.rank() == 1 ? 0 : -2})};
  if (b.rank() == 1) return {squeeze(call(Op::MatMul, {a, unsqueeze(b, {1})}), {-1})};
  if (is_gemm && node.attributes.flag("transA")) a = transpose(a, {1, 0});

  Attributes attributes = {{"label", node.op.name()}};
  if (!is_matrix)
    return {call(Op::skerry_MatMul, {a, transposed ? transpose(b, {1, 0}) : b}, attributes)};
  const Shape w = to_shape(b.dims());
  ops::Filter filter{.out_channels = w[transposed ? 0 : 1], .in_channels = w[transposed ? 1 : 0]};
  filter.method =
      choose_method(cpu::as_cpu(r.options().host).kernels, filter.shape(), r.options().bf16);
  b = layer_weights(r, b, filter, !transposed, attributes);
  return {call(Op::skerry_Conv, {a, b}, attributes)};
}

Vars lower_recurrence(Rewriter& r, const Node& node) {
  Vars inputs = r.inputs_of(node);
  if (inputs[2].dtype() != DType::f32 || node.attributes.has("filter")) return {};
  const Shape w = to_shape(inputs[2].dims());
  const Index matrices = node.attributes.integer("matrices");
  const ops::Filter filter{{}, matrices, w[0] * w[1] / matrices, w[2]};
  inputs[2] = packed(r, inputs[2], filter, false);
  Attributes attributes = node.attributes;
  filter.write(attributes);
  return rebuild(r, node, inputs, std::move(attributes));
}

}  // namespace

Vars lower(Rewriter& r, const Node& node) {
  try {
    if (node.op == Op::Conv) return lower_conv(r, node);
    if (node.op == Op::MaxPool || node.op == Op::AveragePool) return lower_pool(r, node);
    if (node.op == Op::MatMul || node.op == Op::Gemm) return lower_product(r, node);
    if (node.op == Op::skerry_Recurrence) return lower_recurrence(r, node);
    return {};
  } catch (const NotYetKnown&) {
    // The plain kernel would be right, but far slower than waiting for the shapes.
    return r.defer(node);
  }
}

}  // namespace skerry::passes
