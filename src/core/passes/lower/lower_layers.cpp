// ONNX's layers have their channels first, but vector code wants them last, where the channels of a
// pixel are neighbours. This rule turns each float32 convolution, pool and product into a lowered
// node on channels-last images. It leaves the weights as they are, and the method to the back end.

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/layers.h"
#include "core/ops/lowered/products.h"
#include "core/passes/lower/channels_last.h"
#include "core/passes/lower/volumes.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

Vars lower_conv(Rewriter& r, const Node& node, const Attributes& attributes, bool exact) {
  const Vars inputs = {r.in(node, 0), r.in(node, 1), r.in(node, 2)};
  const Shape w = to_shape(inputs[1].dims());
  if (inputs[1].dtype() != DType::f32 || w.size() > 5 || element_count(w) == 0) return {};
  if (inputs[2] && !inputs[2].type().concrete()) throw NotYetKnown();
  const auto lowered = [&](Vars in, const Attributes& a) {
    const ops::Conv conv = {ops::ConvGeometry::of(a, to_shape(in[1].dims())), {}, {}, exact};
    in[0] = channels_last(r, in[0], in[1].rank());
    return ops::channels_from_last(ops::emit(conv, in));
  };
  return w.size() == 5 ? conv_by_slices(r, inputs, attributes, lowered)
                       : Vars{lowered(inputs, attributes)};
}

Vars lower_pool(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  const int axes = static_cast<int>(node.attributes.ints("kernel_shape").size());
  if (node.outputs.size() > 1) return {};
  if (axes == 3 && is_f32(x)) return pool_by_slices(r, node);
  const bool of_bytes = x.dtype() == DType::u8 && node.op == Op::MaxPool;
  if ((!is_f32(x) && !of_bytes) || axes > 2) return {};
  const Pooling pooling = node.op == Op::MaxPool                      ? Pooling::maximum
                          : node.attributes.flag("count_include_pad") ? Pooling::padded_average
                                                                      : Pooling::average;
  return {
      ops::channels_from_last(ops::emit(ops::Pool{ops::WindowAttributes(node.attributes), pooling},
                                        {channels_last(r, x, axes + 2)}, node.op.text()))};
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
    return {ops::emit(ops::StackedMatMul{}, {a, transposed ? transpose(b, {1, 0}) : b},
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
      return lower_conv(r, node, node.attributes, node.attributes.flag("exact"));
    if (node.op.is_any_of({Op::MaxPool, Op::AveragePool})) return lower_pool(r, node);
    if (node.op.is_any_of({Op::MatMul, Op::Gemm})) return lower_product(r, node);
    return {};
  } catch (const NotYetKnown&) {
    // The plain kernel would be right, but far slower than waiting for the shapes.
    return r.defer(node);
  }
}

}  // namespace skerry::passes
