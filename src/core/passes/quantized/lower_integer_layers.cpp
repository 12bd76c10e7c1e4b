#include <algorithm>
#include <utility>

#include "backends/cpu/lower/rules.h"
#include "core/base/convert.h"
#include "core/ops/common/expansions.h"
#include "core/ops/common/quantized.h"
#include "core/ops/lowered/layer_attributes.h"
#include "core/ops/lowered/lowered_integers.h"
#include "core/ops/nn/convolution.h"
#include "core/passes/lower/channels_last.h"
#include "core/passes/match.h"
#include "core/passes/quantized/integers.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// Sums of more products of bytes could overflow int32, which a QDQ graph does not provide for.
constexpr Index deepest_sum = std::numeric_limits<std::int32_t>::max() / (255 * 255);

/// Constant bytes that a layer can take: a matrix, or filters of one or two spatial axes.
struct Weights {
  Var values;
  int filter_axis;
  Ints zeros = {0};  // One, or one for each filter

  Index filters() const { return values.dims()[filter_axis].value(); }

  bool suit(const Node& node) const {
    if (!values.is_constant() || !is_byte(values.dtype()) || product(values.dims()) == 0)
      return false;
    const int rank = values.rank();
    const Index groups = node.attributes.integer("group", 1);
    return (node.op.name().starts_with("Conv") || node.op == Op::AveragePool
                ? rank == 3 || rank == 4
                : rank == 2 && groups == 1) &&
           groups > 0 && filters() % groups == 0 &&
           (zeros.size() == 1 || std::ssize(zeros) == filters());
  }
};

/// The int32 sums of `node` over unsigned bytes `x`, in ONNX's layout.
Var sums_of(Rewriter& r, const Node& node, Var x, Var zero, Weights weights) {
  // Not through `constant`, which would copy it out of the model's file.
  const Tensor& stored = r.graph().values[weights.values.id].data;
  const Shape& w = stored.shape();
  const Index groups = node.attributes.integer("group", 1);
  const ops::Filter filter{
      groups, weights.filters() / groups, w[1 - weights.filter_axis], {w.begin() + 2, w.end()}};
  Attributes attributes = node.attributes;
  attributes.set({"label", node.op.name()});
  if (w.size() > 2) x = channels_last(r, x, stored.rank());
  // Where a method depends on the size, the output is about as large as the input.
  const ConvShape shape =
      w.size() == 2 ? filter.shape()
                    : cpu::expected_shape({filter, ops::WindowAttributes(attributes)}, x.dims());

  weights.zeros.resize(weights.filters(), Index{weights.zeros[0]});
  cpu::PackedIntegers packed = {};
  if (r.options().packs) {
    const auto& kernels = cpu::as_cpu(r.options().host).kernels;
    ThreadPool& pool = cpu::as_cpu(r.options().host).pool;
    packed = pack_weights(kernels, pool, shape,
                          {reinterpret_cast<const cpu::Byte*>(stored.bytes()),
                           stored.dtype() == DType::i8, weights.zeros, weights.filter_axis == 1});
  } else {
    attributes.set({"filter_axis", weights.filter_axis});
    attributes.set({"weight_zeros", weights.zeros});
  }
  ops::write_filter(attributes, filter);
  ops::write_packing(attributes, packed);
  const Vars inputs = {x, r.options().packs ? r.constant(packed.words) : weights.values, zero};
  const Var y = call(Op::skerry_IntegerConv, inputs, attributes);
  return w.size() == 2 ? y : ops::channels_from_last(y);
}

Var dequantized_sums(Rewriter& r, const Node& node, const Dequantized& x, Weights weights,
                     Var weight_scale) {
  const int rank = weights.values.rank();
  const Var scale = as_row(weight_scale * x.grid.scale, weights.filters());
  const Var sums = sums_of(r, node, x.bytes, r.scalar(x.grid.zero, DType::u8), std::move(weights));
  return ops::dequantize(sums, rank > 2 ? ops::along_channels(scale, rank) : scale, {});
}

/// Where every window has the same count, an average is a depthwise layer with weights of 1.
Vars lower_average(Rewriter& r, const Node& pool, const Dequantized& x) {
  const ops::WindowAttributes window(pool.attributes);
  // Exporters also set `ceil_mode` where it changes nothing.
  const auto is_rounded_down = [](const WindowAxis& s) {
    const Index room = s.size + s.pad_begin + s.pad_end - reach(s);
    return room >= 0 && room / s.stride + 1 == s.out;
  };
  if (window.ceil_mode && !std::ranges::all_of(window.window(std::span(x.bytes.dims()).subspan(2),
                                                             to_dims(window.kernel)),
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
  Shape shape = {x.bytes.dims()[1].value(), 1};
  layer.attributes.set({"group", shape[0]});
  shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
  Tensor ones(DType::i8, shape);
  std::ranges::fill(ones.values<std::int8_t>(), 1);
  const Weights weights = {r.constant(ones), 0};
  if (!weights.suit(layer)) return {};
  const Var share = r.scalar(1 / static_cast<double>(taps), DType::f32);
  return {dequantized_sums(r, layer, x, weights, share)};
}

bool takes_weights(const Node& node) {
  return node.op == Op::Conv || node.op == Op::Gemm || node.op == Op::MatMul;
}

bool is_ungrouped_transposed(const Node& node) {
  return node.op == Op::ConvTranspose && node.attributes.integer("group", 1) == 1;
}

/// The expansion of ConvTranspose, but with a matrix that is still quantized for its product.
Vars expand_transposed(Rewriter& r, const Node& node) {
  const Node* source = r.producer(r.in(node, 1), Op::skerry_Dequantize);
  if (source == nullptr || !stays_quantized(*source)) return {};
  const Var x = r.in(node, 0);
  Vars parts = r.inputs_of(*source);
  const Var values = parts[0];
  if (!values.is_constant() || values.rank() < 3 || product(values.dims()) == 0 || !x.type().dims ||
      x.rank() != values.rank() || x.dims()[1].conflicts(values.dims()[0])) {
    return {};
  }
  const Shape w = to_shape(values.dims());
  const Ints kernel(w.begin() + 2, w.end());
  Attributes attributes = node.attributes;
  if (attributes.has("kernel_shape") && attributes.ints("kernel_shape") != kernel) return {};
  attributes.set({"kernel_shape", kernel});

  const Index taps = element_count(kernel);
  for (Var& row : std::span(parts).subspan(1)) {
    if (!row.is_constant() || !runs_along(row, values, 1)) return {};
    row = call(Op::Tile, {as_row(row, w[1]), r.ints({taps})});
  }
  parts[0] = reshape(transpose(reshape(values, {w[0], w[1], taps}), {0, 2, 1}), {w[0], -1});
  const Var matrix = rebuild(r, *source, parts, source->attributes)[0];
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
    const bool dequantizes =
        node.op.name().ends_with("DequantizeLinear") && node.output() != no_value;
    if (dequantizes && !has_other_use[node.output()]) node.attributes.set({"stays", most_bits});
  }
}

Vars lower_integer_product(Rewriter& r, const Node& node) {
  if (is_ungrouped_transposed(node)) return expand_transposed(r, node);
  if (node.op != Op::ConvInteger && node.op != Op::MatMulInteger) return {};
  // What is odd is left to the expansion, which computes or refuses it.
  Var x = r.in(node, 0);
  Weights weights = {r.in(node, 1), node.op == Op::ConvInteger ? 0 : 1};
  if (const Var zeros = r.in(node, 3)) {
    if (!zeros.is_constant() || zeros.dtype() != weights.values.dtype() || zeros.rank() > 1)
      return {};
    weights.zeros = constant_ints(zeros);
  }
  Var zero = r.in(node, 2) ? r.in(node, 2) : scalar_like(x, 0);
  if (!weights.suit(node) || !is_byte(x.dtype()) || zero.dtype() != x.dtype() || zero.rank() > 1 ||
      product(zero.dims()) != 1) {
    return {};
  }
  if (x.dtype() == DType::i8) {
    x = flipped(x);
    zero = flipped(zero);
  }
  return {sums_of(r, node, x, zero, std::move(weights))};
}

Vars lower_quantized_layer(Rewriter& r, const Node& node) {
  if (!takes_weights(node) && node.op != Op::AveragePool) return {};
  auto x = bytes_behind(r, r.in(node, 0));
  if (!x) return {};
  if (node.op == Op::AveragePool) return lower_average(r, node, *x);
  const Node* source = r.producer(r.in(node, 1), Op::skerry_Dequantize);
  if (source == nullptr || !stays_quantized(*source)) return {};

  const bool is_gemm = node.op == Op::Gemm;
  const bool filters_first = node.op == Op::Conv || (is_gemm && node.attributes.flag("transB"));
  Weights weights = {r.in(*source, 0), filters_first ? 0 : 1};
  const Var scale = r.in(*source, 1);
  const Var zeros = r.in(*source, 2);
  const auto is_by_filter = [&](Var v) {
    return v.is_constant() && runs_along(v, weights.values, weights.filter_axis);
  };
  if (!weights.suit(node) || !is_by_filter(scale) || !is_by_filter(zeros) ||
      product(weights.values.dims()).value() / weights.filters() > deepest_sum) {
    return {};
  }
  weights.zeros = constant_ints(zeros);
  if (is_gemm && node.attributes.flag("transA")) x->bytes = transpose(x->bytes, {1, 0});
  const Var y = dequantized_sums(r, node, *x, weights, scale);
  const Var bias = r.in(node, 2);
  return {bias ? y + ops::along_channels(bias, weights.values.rank()) : y};
}

Vars fold_kept_weights(Rewriter& r, const Node& node) {
  const Vars inputs = r.inputs_of(node);
  if (has_subgraphs(node) ||
      !std::ranges::all_of(inputs, [](Var x) { return !x || x.is_constant(); }))
    return {};
  return rebuild(r, node, inputs, stays_quantized(node) ? Attributes() : node.attributes,
                 Rewriter::Again::no);
}

}  // namespace skerry::passes
