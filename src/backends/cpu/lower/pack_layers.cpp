// The micro-kernel reads weights in an order that depends on the method, so the method is chosen
// once, at load time, and a `Pack` node is put before the weights. On constants that node folds at
// once and the rewriter drops the original, so the peak is one copy of the model and one layer.

#include <utility>

#include "backends/cpu/lower/rules.h"
#include "backends/cpu/quantized/code_product.h"
#include "core/ops/nn/recurrent.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

/// Layers that read the same weights in the same way share one packed copy.
Var packed(Rewriter& r, Var weights, const ops::Filter& filter, Method method) {
  const std::string key = format("Pack {} {} {} {} {}", weights.id, static_cast<int>(method),
                                 filter.groups, filter.out_channels, filter.channels_first);
  return r.shared(key, [&] {
    const Index size = packed_size(kernels_of(r), method, filter.shape());
    return ops::emit(Pack{filter, method, size}, {weights});
  });
}

/// Like `packed`, for the method `paired`. None if the weights' values do not suit that.
Var packed_for_pairs(Rewriter& r, Var weights, const ops::Filter& filter) {
  const auto& [kernels, pool] = std::tie(kernels_of(r), as_cpu(r.options().host).pool);
  const std::string key =
      format("Pairs {} {} {}", weights.id, filter.out_channels, filter.channels_first);
  return r.shared(key, [&] {
    // Not through `constant`, which would copy them out of the model's file.
    const auto* stored = reinterpret_cast<const float*>(r.graph().values[weights.id].data.bytes());
    const Index depth = filter.in_channels * element_count(filter.kernel);
    const auto balanced = pack_for_pairs(kernels, pool, depth, filter.out_channels, [&](float* to) {
      pack_weights(kernels, pool, Method::paired, filter.shape(), stored, filter.channels_first,
                   to);
    });
    return balanced ? r.constant(*balanced) : Var();
  });
}

Vars pack_conv(Rewriter& r, const Node& node, const ops::Conv& conv) {
  const Dims y = r.out(node).type().dims.value_or(Dims(conv.geometry.axes() + 2));
  const ConvShape shape = expected_shape(conv.geometry, y);
  Method method =
      choose_method(kernels_of(r), shape, as_cpu(r.options().host).precision == Precision::bf16);
  if (conv.exact && method != Method::depthwise) method = Method::direct;
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::Conv::weights];
  if (method == Method::direct && !conv.exact && weights.is_constant() &&
      gains_by_pairs(kernels_of(r), shape)) {
    if (const Var balanced = packed_for_pairs(r, weights, conv.geometry.filter)) {
      weights = balanced;
      return {ops::emit(PackedConv{conv.geometry, Method::paired}, inputs, node.label)};
    }
  }
  return {emit_packed(r, {conv.geometry, method}, inputs, node.label)};
}

/// It cannot use a `Pack` node, since the method and the packed size depend on the weights' values.
Vars pack_integers(Rewriter& r, const Node& node, const ops::IntegerConv& conv) {
  const ops::ConvGeometry& geometry = conv.geometry;
  // The methods that depend on the output's size keep the size of the image.
  const ConvShape shape = geometry.axes() > 0 ? expected_shape(geometry, r.in(node, 0).dims())
                                              : geometry.filter.shape();
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::IntegerConv::weights];
  // Not through `constant`, which would copy them out of the model's file.
  const Tensor& stored = r.graph().values[weights.id].data;
  PackedIntegers packing =
      pack_weights(kernels_of(r), as_cpu(r.options().host).pool, shape,
                   {reinterpret_cast<const Byte*>(stored.bytes()), stored.dtype() == DType::i8,
                    conv.weight_zero_points, geometry.filter.channels_first});
  weights = r.constant(std::exchange(packing.words, {}));
  return {ops::emit(PackedIntegerConv{conv, std::move(packing)}, inputs, node.label)};
}

Vars pack_code_product(Rewriter& r, const Node& node, ops::PackedMatrix matrix) {
  using enum ops::PackedMatMul::Input;
  matrix.has_zero_points = static_cast<bool>(r.in(node, zero_points));
  // Not through `constant`, which would copy them out of the model's file.
  const auto stored = [&](int i) {
    return r.in(node, i) ? r.graph().values[node.input(i)].data.bytes() : nullptr;
  };
  const std::string key =
      format("Codes {} {} {} {} {} {} {}", node.input(codes), node.input(scales),
             node.input(zero_points), matrix.filters, matrix.depth, matrix.bits, matrix.block);
  const Var weights = r.shared(key, [&] {
    return r.constant(pack_codes(kernels_of(r), as_cpu(r.options().host).pool, matrix,
                                 stored(codes), stored(scales), stored(zero_points)));
  });
  return {ops::emit(PackedConv{.geometry = matrix.geometry(), .codes = matrix},
                    {r.in(node, x), weights, r.in(node, bias)}, node.label)};
}

Vars pack_recurrence(Rewriter& r, const Node& node, ops::Recurrence layer) {
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::Recurrence::weights];
  if (weights.dtype() != DType::f32 || std::exchange(layer.packed, true)) return {};
  const Index matrices = layer.cell.directions() * layer.cell.matrices();
  const Index rows = layer.cell.gates() * layer.hidden / layer.cell.matrices();
  weights = packed(r, weights, {matrices, rows, layer.hidden}, Method::direct);
  return ops::emit(std::move(layer), inputs, node.label, static_cast<int>(node.outputs.size()));
}

}  // namespace

ConvShape expected_shape(const ops::ConvGeometry& geometry, const Dims& y) {
  // An open side counts as this, which is typical of the layers where the method matters.
  constexpr Index assumed_side = 28;
  const ops::WindowAttributes& window = geometry.window;
  window.check_rank(geometry.axes());
  ConvShape shape = geometry.filter.shape();
  shape.batch = y[0].value_or(1);
  for (int i = 1; i <= geometry.axes(); ++i) {
    WindowAxis& axis = shape.window.end()[-i];
    axis.stride = window.strides.empty() ? 1 : window.strides.end()[-i];
    axis.dilation = window.dilations.empty() ? 1 : window.dilations.end()[-i];
    axis.out = y.end()[-i - 1].value_or(assumed_side);
  }
  return shape;
}

Var emit_packed(Rewriter& r, PackedConv layer, Vars inputs, std::string label) {
  Var& weights = inputs[ops::Conv::weights];
  weights = packed(r, weights, layer.geometry.filter, layer.method);
  return ops::emit(std::move(layer), inputs, std::move(label));
}

Vars pack_layers(Rewriter& r, const Node& node) {
  if (const auto* conv = ops::as<ops::Conv>(node)) return pack_conv(r, node, *conv);
  if (const auto* conv = ops::as<ops::IntegerConv>(node)) return pack_integers(r, node, *conv);
  if (const auto* product = ops::as<ops::PackedMatMul>(node))
    return pack_code_product(r, node, product->matrix);
  const auto* recurrence = ops::as<ops::Recurrence>(node);
  return recurrence != nullptr ? pack_recurrence(r, node, *recurrence) : Vars();
}

}  // namespace skerry::cpu
