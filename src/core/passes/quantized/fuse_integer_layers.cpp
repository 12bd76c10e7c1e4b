#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/ops/lowered/layer_attributes.h"
#include "core/ops/lowered/lowered_integers.h"
#include "core/passes/match.h"
#include "core/passes/quantized/integers.h"

namespace skerry::passes {
namespace {

using In = ops::IntegerInput;

/// A skerry.IntegerConv that only `y` reads, to be rebuilt with more in it.
struct Layer {
  Layer(Rewriter& r, Var y) : r(r), y(y), node(r.sole_producer(y, Op::skerry_IntegerConv)) {
    if (node == nullptr) return;
    inputs = r.inputs_of(*node);
    inputs.resize(In::count);
    attributes = node->attributes;
  }

  bool gives(DType dtype) const { return node != nullptr && y.dtype() == dtype; }
  bool takes_row(Var v) const { return runs_along(v, y, -1); }
  Var row(Var v) const { return as_row(v, y.dims().back().value()); }

  Vars rebuilt(std::string_view part = {}) {
    if (!part.empty()) attributes.set({"label", format("{}+{}", attributes.text("label"), part)});
    return rebuild(r, *node, inputs, attributes);
  }

  Rewriter& r;
  Var y;
  const Node* node;
  Vars inputs;
  Attributes attributes;
};

Vars fuse_addend(Rewriter& r, Var y, Var addend) {
  Layer layer(r, y);
  if (!layer.gives(DType::i32) && !layer.gives(DType::f32)) return {};
  Var& slot = layer.inputs[layer.gives(DType::i32) ? In::bias : In::shift];
  if (slot || !layer.takes_row(addend)) return {};
  slot = layer.row(addend);
  return layer.rebuilt();
}

Vars fuse_scale(Rewriter& r, Var sums, Var scale) {
  Layer layer(r, sums);
  if (!layer.gives(DType::i32) || !layer.takes_row(scale)) return {};
  layer.inputs[In::scale] = layer.row(scale);
  return layer.rebuilt();
}

/// A constant shift as the int32 bias that it mostly was. None if it is no such bias, or if a sum
/// could then overflow.
Var as_bias(const Layer& layer) {
  if (layer.inputs[In::bias]) return {};
  const ops::Filter filter = ops::read_filter(layer.attributes);
  const auto depth = static_cast<double>(filter.in_channels * element_count(filter.kernel));
  const double room = std::numeric_limits<std::int32_t>::max() - depth * 255 * 255;
  const std::vector<double> scales = to_doubles(*layer.inputs[In::scale].constant());
  std::vector<std::int32_t> bias;
  for (const double value : to_doubles(*layer.inputs[In::shift].constant())) {
    const double units = value / scales[bias.size()];
    const double whole = std::nearbyint(units);
    if (!(std::abs(units) < room && std::abs(units - whole) <= 0x1p-21 * std::abs(units)))
      return {};
    bias.push_back(static_cast<std::int32_t>(whole));
  }
  return layer.r.constant(Tensor::of({std::ssize(bias)}, bias));
}

Vars fuse_quantize(Rewriter& r, const Node& node) {
  const auto grid = grid_of(r, node);
  if (!grid) return {};
  const auto [y, range] = without_clamps(r, r.in(node, 0), *grid);
  Layer layer(r, y);
  if (!layer.gives(DType::f32)) return {};
  Var& scale = layer.inputs[In::scale];
  Var& shift = layer.inputs[In::shift];
  if (!scale.is_constant() || (shift && !shift.is_constant())) return {};
  if (const Var bias = shift ? as_bias(layer) : Var()) {
    layer.inputs[In::bias] = bias;
    shift = {};
  }
  for (Var* row : {&scale, &shift}) {
    if (!*row) continue;
    *row = *row / grid->scale;
    if (!is_finite(*row)) return {};
  }
  ops::write_range(layer.attributes, range);
  return layer.rebuilt();
}

Vars fuse_table(Rewriter& r, const Node& lookup) {
  Layer layer(r, r.in(lookup, 0));
  const Tensor& table = lookup.attributes.tensor("table");
  if (!layer.gives(table.dtype()) || layer.attributes.has("table") || layer.inputs[In::residual])
    return {};
  const auto entries = table.values<cpu::Byte>();
  const int low = entries.front();
  const int high = std::max<int>(low, entries.back());
  bool only_clamps = true;
  for (int i = 0; i < 256; ++i) only_clamps = only_clamps && entries[i] == std::clamp(i, low, high);
  if (only_clamps) {
    const cpu::ByteRange old = ops::read_range(layer.attributes);
    ops::write_range(layer.attributes, {old.zero, entries[old.low], entries[old.high]});
  } else {
    layer.attributes.set({"table", table});
  }
  return layer.rebuilt(lookup.attributes.text("label"));
}

Vars fuse_residual(Rewriter& r, const Node& combine) {
  cpu::Combination how = ops::read_combination(combine.attributes);
  for (const auto& [y, residual] : both_orders(r, combine)) {
    Layer layer(r, y);
    if (layer.node != nullptr && !layer.inputs[In::residual] && y.dims() == residual.dims()) {
      layer.inputs[In::residual] = residual;
      Attributes part;
      ops::write_combination(part, how);
      ops::nest(layer.attributes, "residual.", part);
      return layer.rebuilt(combine.attributes.text("label"));
    }
    std::swap(how.a_zero, how.b_zero);
    if (!how.multiplies) std::swap(how.a_scale, how.b_scale);
  }
  return {};
}

Vars mean_of_bytes(Rewriter& r, const Node& mean) {
  const auto x = bytes_behind(r, r.in(mean, 0));
  if (!x || !r.in(mean, 1)) return {};
  Ints axes = ops::normalize_axes(constant_ints(r.in(mean, 1)), x->bytes.rank());
  std::ranges::sort(axes);
  if (axes.empty() || axes.back() - axes.front() >= std::ssize(axes)) return {};
  const Var y = call(Op::skerry_ByteMean, {x->bytes},
                     {{"label", mean.op.name()},
                      {"first", axes.front()},
                      {"end", axes.back() + 1},
                      {"zero", x->grid.zero},
                      {"scale", x->grid.scale}});
  return {mean.attributes.flag("keepdims", true) ? y : squeeze(y, axes)};
}

/// Only elements of four bytes have a vector transposition.
Vars transpose_floats(Rewriter& r, const Node& node) {
  const Node* quantize = r.sole_producer(r.in(node, 0), Op::skerry_Quantize);
  if (quantize == nullptr || !grid_of(r, *quantize)) return {};
  Vars inputs = r.inputs_of(*quantize);
  inputs[0] = transpose(inputs[0], perm_of(r, node));
  return rebuild(r, *quantize, inputs, quantize->attributes);
}

}  // namespace

Vars fuse_requantization(Rewriter& r, const Node& node) {
  if (node.op == Op::skerry_Quantize) return fuse_quantize(r, node);
  if (node.op == Op::skerry_Dequantize && scalar_for(r.in(node, 2), r.in(node, 0)) == 0.0F)
    return fuse_scale(r, r.in(node, 0), r.in(node, 1));
  if (node.op != Op::Add && node.op != Op::Mul) return {};
  for (const auto& [y, other] : both_orders(r, node)) {
    const Node* cast = is_f32(y) ? r.sole_producer(y, Op::Cast) : nullptr;
    Vars fused = node.op == Op::Add ? fuse_addend(r, y, other)
                 : cast != nullptr  ? fuse_scale(r, r.in(*cast, 0), other)
                                    : Vars();
    if (!fused.empty()) return fused;
  }
  return {};
}

Vars fuse_integer_layers(Rewriter& r, const Node& node) {
  if (node.op == Op::skerry_Lookup) return fuse_table(r, node);
  if (node.op == Op::skerry_Combine) return fuse_residual(r, node);
  if (node.op == Op::ReduceMean) return mean_of_bytes(r, node);
  return node.op == Op::Transpose ? transpose_floats(r, node) : Vars();
}

}  // namespace skerry::passes
