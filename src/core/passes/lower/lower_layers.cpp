// ONNX's layers have their channels first, but vector code wants them last, where the channels of a
// pixel are neighbours. This rule turns each float32 convolution, pool and product into a lowered
// node on channels-last images. It leaves the weights as they are, and the method to the back end.
//
// Lowered layers have at most two spatial axes. One over three is restated on the slices of its
// volumes, which are stacked along the batch.

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/layers.h"
#include "core/ops/lowered/products.h"
#include "core/ops/nn/convolution.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

using ops::channels_from_last;
using ops::channels_to_last;

/// A sum, over the kernel's depth, of convolutions over slices, each of which `conv` builds.
Vars conv_by_slices(Rewriter& r, const Vars& inputs, const ops::WindowAttributes& attributes,
                    const auto& conv) {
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

/// A pool over the slices, and then one through them.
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

Vars lower_conv(Rewriter& r, const Node& node, const ops::ChannelsFirstConv& op, bool exact) {
  const Vars inputs = {r.in(node, 0), r.in(node, 1), r.in(node, 2)};
  const Shape w = to_shape(inputs[1].dims());
  if (inputs[1].dtype() != DType::f32 || w.size() > 5 || element_count(w) == 0) return {};
  if (inputs[2] && !inputs[2].type().concrete()) throw NotYetKnown();
  const auto lowered = [&](Vars in, const ops::WindowAttributes& window) {
    const ops::Filter filter = ops::Filter::of(to_shape(in[1].dims()), op.groups);
    const ops::Conv conv = {.geometry = {filter, window}, .exact = exact};
    in[0] = channels_last(r, in[0], in[1].rank());
    return channels_from_last(ops::emit(conv, in));
  };
  return w.size() == 5 ? conv_by_slices(r, inputs, op.window, lowered)
                       : Vars{lowered(inputs, op.window)};
}

Vars lower_pool(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  const ops::ChannelsFirstPool op(node);
  const int axes = static_cast<int>(op.window.kernel.size());
  if (node.outputs.size() > 1) return {};
  // Slices would wait for the sizes, and a pool alone is then too little work to send to a device.
  const bool stays_whole = axes == 3 && r.options().device != nullptr && !all_known(x.dims());
  if (axes == 3 && is_f32(x) && !stays_whole) return pool_by_slices(r, node);
  const bool of_bytes = x.dtype() == DType::u8 && node.op == Op::MaxPool;
  if ((!is_f32(x) && !of_bytes) || axes > 2) return {};
  const Var image = channels_last(r, x, axes + 2);
  return {channels_from_last(ops::emit(ops::Pool{op.window, op.pooling}, {image}, node.op.text()))};
}

/// A product with one matrix of known size is a layer, whether or not that matrix is constant.
Vars lower_product(Rewriter& r, const Node& node) {
  Var a = r.in(node, 0);
  const Var b = r.in(node, 1);
  if (r.out(node).dtype() != DType::f32) return {};
  const bool is_gemm = node.op == Op::Gemm;
  const bool transposed = is_gemm && node.attributes.flag("transB");
  const bool is_matrix = b.rank() == 2 && all_known(b.dims()) && product(b.dims()) != 0;
  if (!is_matrix && a.rank() == 1)
    return {squeeze(call(Op::MatMul, {unsqueeze(a, {0}), b}), {b.rank() == 1 ? 0 : -2})};
  if (b.rank() == 1) return {squeeze(call(Op::MatMul, {a, unsqueeze(b, {1})}), {-1})};
  if (is_gemm && node.attributes.flag("transA")) a = transpose(a, {1, 0});

  if (!is_matrix) {
    return {ops::emit(ops::BatchedMatMul{}, {a, transposed ? transpose(b, {1, 0}) : b},
                      node.op.text())};
  }
  const Shape w = to_shape(b.dims());
  const ops::Filter filter = {.out_channels = w[transposed ? 0 : 1],
                              .in_channels = w[transposed ? 1 : 0],
                              .channels_first = !transposed};
  return {ops::emit(ops::Conv{{filter}}, {a, b}, node.op.text())};
}

}  // namespace

Vars lower_layers(Rewriter& r, const Node& node) {
  try {
    if (node.op == Op::Conv)
      return lower_conv(r, node, ops::ChannelsFirstConv(node.attributes), false);
    if (const auto* op = ops::as<ops::ExactConv>(node)) return lower_conv(r, node, op->conv, true);
    if (node.op.is_any_of({Op::MaxPool, Op::AveragePool})) return lower_pool(r, node);
    if (node.op.is_any_of({Op::MatMul, Op::Gemm})) return lower_product(r, node);
    return {};
  } catch (const NotYetKnown&) {
    // The plain kernel would be right, but far slower than waiting for the shapes.
    return r.defer(node);
  }
}

}  // namespace skerry::passes
