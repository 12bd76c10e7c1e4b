// The micro-kernel reads weights in an order that depends on the method, so the method is chosen
// once, at load time. Constant weights are packed then, and the rewriter drops the original, so the
// peak is one copy of the model and one layer. Others get a `Pack` node.

#include <cmath>
#include <cstring>
#include <utility>

#include "backends/cpu/lower/rules.h"
#include "backends/cpu/quantized/code_product.h"
#include "core/ops/nn/recurrent.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

/// Fewer weights are likely to stay in the cache, where floats are read faster.
constexpr Index least_narrowed_weights = 1 << 16;

/// With this many outputs of each filter, it pays to pack for a line method at each step.
constexpr Index least_rows_for_line = 2048;

std::string key_of(Var weights, const ops::Filter& filter, Packing packing) {
  return format("Pack {} {} {} {} {} {} {}", weights.id, static_cast<int>(packing.method),
                packing.is_paired, static_cast<int>(packing.storage), filter.groups,
                filter.out_channels, filter.channels_first);
}

/// Layers that read the same weights in the same way share one packed copy.
Var packed(Rewriter& r, Var weights, const ops::Filter& filter, Packing packing) {
  return r.shared(key_of(weights, filter, packing), [&] {
    const Index size = packed_size(kernels_of(r), packing, filter.shape());
    return ops::emit(Pack{filter, packing, size}, {weights});
  });
}

/// Like `packed`, for constant weights, whose values have a say in the packing.
Var packed_constants(Rewriter& r, Var weights, const ops::Filter& filter, Packing& packing) {
  const KernelSet& kernels = kernels_of(r);
  // Layers that share the weights find them under the packing that they got.
  for (const bool is_paired : {packing.is_paired, false}) {
    for (const Storage storage : {Storage::f32, Storage::f16, Storage::bf16}) {
      Packing known = {packing.method, is_paired};
      known.storage = storage;
      if (const Var found = r.shared(key_of(weights, filter, known), [] { return Var(); })) {
        packing = known;
        return found;
      }
    }
  }

  Tensor result;
  const auto pack = [&] {
    // Not through `constant`, which would copy them out of the model's file.
    const auto* stored = reinterpret_cast<const float*>(r.graph().values[weights.id].data.bytes());
    result = Tensor(DType::f32, {packed_size(kernels, packing, filter.shape())});
    return pack_weights(kernels, as_cpu(r.options().host).pool, packing, filter.shape(), stored,
                        filter.channels_first, result.values<float>().data());
  };
  if (!pack()) {
    packing.is_paired = false;
    pack();
  }
  if (filter.kernel.empty() && packing.method == Method::direct &&
      result.size() >= least_narrowed_weights)
    result = narrowed(kernels, packing, filter.shape(), result).value_or(result);
  return r.shared(key_of(weights, filter, packing), [&] { return r.constant(result); });
}

/// Whether the weights are being trained, and are at most rearranged on their way here. Others that
/// are computed may well be sparse, as activations are.
bool are_trained(Rewriter& r, Var weights) {
  while (const Node* node = r.producer(weights)) {
    if (!node->op.is_any_of({Op::Transpose, Op::Reshape, Op::Slice})) return false;
    weights = r.in(*node, 0);
  }
  return r.graph().values[weights.id].role == Role::state;
}

/// A filter of whole numbers most likely counts, and its sums should be whole too.
bool are_whole(const Tensor& stored) {
  for (Index i = 0; i < stored.size(); ++i) {
    float weight = 0;
    std::memcpy(&weight, stored.bytes() + i * sizeof weight, sizeof weight);
    if (weight != std::floor(weight)) return false;
  }
  return true;
}

Vars pack_conv(Rewriter& r, const Node& node, const ops::Conv& conv) {
  const KernelSet& kernels = kernels_of(r);
  const Dims y = r.out(node).type().dims.value_or(Dims(conv.geometry.axes() + 2));
  const ConvShape shape = expected_shape(conv.geometry, y);
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::Conv::weights];
  const bool are_constant = weights.is_constant();
  const bool is_trained = are_trained(r, weights);
  Method method = choose_method(
      kernels, shape, as_cpu(r.options().host).precision == Precision::bf16,
      are_constant || (is_trained && shape.batch * volume(shape.window, &WindowAxis::out) >=
                                         least_rows_for_line));
  if (conv.exact && method != Method::depthwise) method = Method::direct;
  if (is_winograd(method) && are_constant && are_whole(r.graph().values[weights.id].data))
    method = Method::direct;

  Packing packing = {method, !conv.exact && method != Method::depthwise &&
                                 (are_constant || is_trained) &&
                                 gains_by_pairs(kernels, method, shape, are_constant)};
  if (!are_constant) return {emit_packed(r, {conv.geometry, packing}, inputs, node.label)};
  weights = packed_constants(r, weights, conv.geometry.filter, packing);
  return {ops::emit(PackedConv{conv.geometry, packing}, inputs, node.label)};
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
  PackedIntegers packing = pack_weights(kernels_of(r), as_cpu(r.options().host).pool, shape,
                                        integer_weights(conv, stored),
                                        inputs[ops::IntegerConv::x].dtype() == DType::i16);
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
  Index assumed_side = 28;
  // Along a single axis, the layers with the fewest weights tend to have the longest signals.
  const ops::Filter& filter = geometry.filter;
  if (geometry.axes() == 1) {
    const Index weights =
        element_count(std::array{filter.out_channels, filter.in_channels, filter.kernel[0]});
    assumed_side =
        std::clamp<Index>((Index{1} << 25) / std::max<Index>(weights, 1), assumed_side, 1024);
  }
  const ops::WindowAttributes& window = geometry.window;
  window.check_rank(geometry.axes());
  ConvShape shape = geometry.filter.shape();
  shape.batch = 1;
  for (const Dim size :
       std::span(y).first(geometry.axes() > 0 ? 1 : std::max<std::size_t>(y.size(), 1) - 1))
    shape.batch *= size.value_or(1);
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
  weights = packed(r, weights, layer.geometry.filter, layer.packing);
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
