// Turns quantized layers into `ops::IntegerConv`.
//
// A float layer on dequantized operands equals an integer layer whose sums are dequantized, as long
// as the input has one scale and the weights one for each filter (Jacob and others, 2018). The
// rules here make only that exchange, and `fuse_requantization` later moves the scale, the bias and
// the rounding into the layer. The trap is overflow: a QDQ graph promises float sums, so a layer
// whose sums might not fit int32 stays in float.

#include <algorithm>
#include <utility>

#include "core/ops/nn/convolution.h"
#include "core/ops/nn/quantized_parts.h"
#include "core/passes/quantized/rules.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// The integer layer that computes the sums of `node`, if its `weights` are constant bytes of a
/// matrix, or of filters with one or two axes. They have one zero point, or one for each filter.
std::optional<ops::IntegerConv> integer_layer(const Node& node, Var weights, Ints zero_points) {
  if (!weights.is_constant() || !is_byte(weights.dtype()) || product(weights.dims()) == 0)
    return {};
  const Shape w = to_shape(weights.dims());
  const bool has_window = node.op.is_any_of({Op::Conv, Op::ConvInteger, Op::AveragePool});
  const Index groups = node.attributes.integer("group", 1);
  if (has_window ? w.size() != 3 && w.size() != 4 : w.size() != 2 || groups != 1) return {};
  const int axis = has_window ? 0 : output_channel_axis(node.op, node.attributes);
  if (zero_points.size() == 1) zero_points.resize(w[axis], Index{zero_points[0]});
  if (groups <= 0 || w[axis] % groups != 0 || std::ssize(zero_points) != w[axis]) return {};
  const ops::ConvGeometry geometry =
      has_window ? ops::ConvGeometry::of(node.attributes, w)
                 : ops::ConvGeometry{{1, w[axis], w[1 - axis], {}, axis == 1}};
  return ops::IntegerConv{geometry, std::move(zero_points)};
}

/// The int32 sums of `layer`, which stands for `node`. They and the bytes `x` have ONNX's layout.
Var sums_of(Rewriter& r, const Node& node, ops::IntegerConv layer, Var x, Var weights,
            Var zero_point) {
  const bool is_image = layer.geometry.axes() > 0;
  if (is_image) x = channels_last(r, x, weights.rank());
  const Var y = ops::emit(std::move(layer), {x, weights, zero_point}, node.op.text());
  return is_image ? ops::channels_from_last(y) : y;
}

using CountParts = FunctionRef<Index(const ops::IntegerConv&, const Tensor& weights)>;

constexpr auto parts_for_bytes = [](const ops::IntegerConv& layer, const Tensor& weights) -> Index {
  return weights.size() / std::ssize(layer.weight_zero_points) > deepest_sum ? 0 : 1;
};

/// The result of `node` without its bias, as dequantized integer sums. None if no integer layer can
/// take the weights.
Var dequantized_sums(Rewriter& r, const Node& node, const QuantizedValue& x,
                     const QuantizedValue& weights, CountParts count_parts) {
  const Var w = r.var(weights.id);
  std::optional<ops::IntegerConv> layer = integer_layer(node, w, weights.quant.zero_points);
  const Index parts = layer ? count_parts(*layer, r.graph().values[w.id].data) : 0;
  if (parts == 0) return {};
  Floats scales(layer->weight_zero_points.size());
  for (Index f = 0; f < std::ssize(scales); ++f)
    scales[f] = weights.quant.scale(f) * x.quant.scale();
  Var scale = r.constant(Tensor::of({std::ssize(scales)}, scales));
  if (w.rank() > 2) scale = ops::along_channels(scale, w.rank());
  const bool is_transposed = node.op == Op::Gemm && node.attributes.flag("transA");
  const Var input = is_transposed ? transpose(r.var(x.id), {1, 0}) : r.var(x.id);
  const Var zero = r.scalar(x.quant.zero_point(), x.quant.dtype);
  if (parts == 1)
    return ops::dequantize(sums_of(r, node, std::move(*layer), input, w, zero), scale, {});

  ops::Filter& filter = layer->geometry.filter;
  const Index channels = filter.in_channels;
  const Index step = part_size(channels, parts);
  Var total;
  for (Index first = 0; first < channels; first += step) {
    filter.in_channels = std::min(step, channels - first);
    // The last part takes all that is left, so that a mismatch of channels is still an error.
    const Index end = first + step < channels ? first + step : max_elements;
    const Var sums = sums_of(r, node, *layer, slice(input, w.rank() > 2 ? 1 : -1, first, end),
                             slice(w, filter.channels_first ? 0 : 1, first, end), zero);
    total = ops::plus(ops::dequantize(sums, scale, {}), total);
  }
  return total;
}

/// Where every window has the same count, an average is a depthwise layer with weights of 1.
Vars lower_average(Rewriter& r, const Node& pool, const QuantizedValue& x) {
  const Dims dims = r.var(x.id).dims();
  const ops::WindowAttributes window(pool.attributes);
  // Exporters also set `ceil_mode` where it changes nothing.
  const auto is_rounded_down = [](const WindowAxis& s) {
    const Index room = s.size + s.pad_begin + s.pad_end - reach(s);
    return room >= 0 && room / s.stride + 1 == s.out;
  };
  if (window.ceil_mode &&
      !std::ranges::all_of(window.window(std::span(dims).subspan(2), to_dims(window.kernel)),
                           is_rounded_down)) {
    return {};
  }
  using Padding = ops::WindowAttributes::Padding;
  const bool unpadded = window.padding <= Padding::valid &&
                        std::ranges::all_of(window.pads, [](Index pad) { return pad == 0; });
  const Index taps = element_count(window.kernel);
  if (taps > 256 || !(unpadded || pool.attributes.flag("count_include_pad"))) return {};
  Node layer = pool;
  layer.attributes.erase("ceil_mode");
  Shape shape = {dims[1].value(), 1};
  layer.attributes.set({"group", shape[0]});
  shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
  Tensor ones(DType::i8, shape);
  std::ranges::fill(ones.values<std::int8_t>(), 1);
  const auto share = static_cast<float>(1 / static_cast<double>(taps));
  const Var y =
      dequantized_sums(r, layer, x, {r.constant(ones).id, {DType::i8, {share}}}, parts_for_bytes);
  return y ? Vars{y} : Vars();
}

bool takes_weights(const Node& node) { return node.op.is_any_of({Op::Conv, Op::Gemm, Op::MatMul}); }

bool is_ungrouped_transposed(const Node& node) {
  return node.op == Op::ConvTranspose && node.attributes.integer("group", 1) == 1;
}

/// The expansion of ConvTranspose, but with a matrix that is still quantized for its product.
Vars expand_transposed(Rewriter& r, const Node& node) {
  const Node* source = r.producer(r.in(node, 1));
  if (!ops::keeps_integers(source) || !match_weights(r.graph(), node, source)) return {};
  const Var x = r.in(node, 0);
  Vars parts = r.inputs_of(*source);
  const Var values = parts[0];
  if (values.rank() < 3 || product(values.dims()) == 0 || !x.type().dims ||
      x.rank() != values.rank() || x.dims()[1].conflicts(values.dims()[0])) {
    return {};
  }
  const Shape w = to_shape(values.dims());
  const Ints kernel(w.begin() + 2, w.end());
  Attributes attributes = node.attributes;
  if (attributes.has("kernel_shape") && attributes.ints("kernel_shape") != kernel) return {};
  attributes.set({"kernel_shape", kernel});

  const Index taps = element_count(kernel);
  for (Var& row : std::span(parts).subspan(1))
    row = call(Op::Tile, {as_row(row, w[1]), r.ints({taps})});
  parts[0] = reshape(transpose(reshape(values, {w[0], w[1], taps}), {0, 2, 1}), {w[0], -1});
  const Var matrix = rebuild(r, *source, parts, {})[0];
  const Ints perm = to_channels_last(x.rank());
  const Var products = call(Op::MatMul, {transpose(x, perm), matrix});
  return {
      transpose(ops::emit(ops::OverlapAdd(attributes), {products, r.in(node, 2)}), inverse(perm))};
}

}  // namespace

void keep_weights_quantized(Graph& graph, int most_bits) {
  std::vector<bool> has_other_use(graph.values.size());
  for (const ValueId id : graph.results()) has_other_use[id] = true;
  for (const Node& node : graph.nodes) {
    const bool is_layer = takes_weights(node) || is_ungrouped_transposed(node);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != no_value && (i != 1 || !is_layer) && !is_combination(node))
        has_other_use[node.inputs[i]] = true;
    }
  }
  for (Node& node : graph.nodes) {
    const bool is_well_formed =
        node.inputs.size() <= 3 && node.input(0) != no_value && node.output() != no_value;
    if (node.lowered || !is_dequantize(node) || !is_well_formed || has_other_use[node.output()])
      continue;
    lower_in_place(node, ops::DequantizeWeights{node.attributes, most_bits});
  }
}

Vars lower_integer_product(Rewriter& r, const Node& node) {
  if (is_ungrouped_transposed(node)) return expand_transposed(r, node);
  if (node.op != Op::ConvInteger && node.op != Op::MatMulInteger) return {};
  // The expansion computes or refuses all other forms, and folds a product of constants.
  Var x = r.in(node, 0);
  const Var weights = r.in(node, 1);
  const Var zeros = r.in(node, 3);
  if (zeros && (!zeros.is_constant() || zeros.dtype() != weights.dtype() || zeros.rank() > 1))
    return {};
  auto layer = integer_layer(node, weights, zeros ? constant_ints(zeros) : Ints{0});
  Var zero = r.in(node, 2) ? r.in(node, 2) : scalar_like(x, 0);
  if (!layer || x.is_constant() || !is_byte(x.dtype()) || zero.dtype() != x.dtype() ||
      zero.rank() > 1 || product(zero.dims()) != 1) {
    return {};
  }
  if (x.dtype() == DType::i8) {
    x = flipped(x);
    zero = flipped(zero);
  }
  return {sums_of(r, node, std::move(*layer), x, weights, zero)};
}

Vars lower_quantized_layer(Rewriter& r, const Node& node) {
  if (!takes_weights(node) && node.op != Op::AveragePool) return {};
  const auto x = bytes_behind(r, r.in(node, 0));
  if (!x) return {};
  if (node.op == Op::AveragePool) return lower_average(r, node, *x);
  return lower_layer_of(r, node, *x, parts_for_bytes);
}

Vars lower_layer_of(Rewriter& r, const Node& node, const QuantizedValue& x, CountParts parts) {
  const Node* source = takes_weights(node) ? r.producer(r.in(node, 1)) : nullptr;
  const auto weights =
      ops::keeps_integers(source) ? match_weights(r.graph(), node, source) : std::nullopt;
  const Var y = weights ? dequantized_sums(r, node, x, *weights, parts) : Var();
  if (!y) return {};
  const Var bias = r.in(node, 2);
  return {bias ? y + ops::along_channels(bias, r.var(weights->id).rank()) : y};
}

Vars fold_kept_weights(Rewriter& r, const Node& node) {
  const Vars inputs = r.inputs_of(node);
  if (has_subgraphs(node) ||
      !std::ranges::all_of(inputs, [](Var x) { return !x || x.is_constant(); }))
    return {};
  if (ops::keeps_integers(&node)) return {ops::emit(ops::Dequantize{}, inputs)};
  return rebuild(r, node, inputs, node.attributes, Rewriter::Again::no);
}

}  // namespace skerry::passes
