// Fuses what follows an integer layer into its epilogue, so that its sums become bytes while they
// are in registers.
//
// Each rule takes one node, and rebuilds the layer with that node in it. So the bias, the scale and
// the rounding are found in whichever form the model spells them. The trap is the bias: it is exact
// only as an int32 that is added to the sums, so a float bias becomes one only if it is a whole
// number of them.

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/passes/quantized/rules.h"

namespace skerry::passes {
namespace {

using In = ops::IntegerConv::Input;

/// A copy of the integer layer that computes `y`, to be changed and built again. `node` is null
/// unless there is such a layer, and `y` has one reader.
struct LayerEdit {
  LayerEdit(Rewriter& r, Var y) : r(r), y(y) {
    const auto* found = ops::as<ops::IntegerConv>(r.sole_producer(y));
    if (found == nullptr) return;
    node = r.producer(y);
    conv = *found;
    inputs = r.inputs_of(*node);
    inputs.resize(In::residual + 1);
  }

  bool gives(DType dtype) const { return node != nullptr && y.dtype() == dtype; }
  bool takes_row(Var v) const { return runs_along(v, y, -1); }
  Var row(Var v) const { return as_row(v, y.dims().back().value()); }

  /// `part` is added to the layer's label.
  Vars rebuilt(const std::string& part = {}) {
    return {
        rebuild_as(conv, r, *node, inputs, part.empty() ? node->label : node->label + "+" + part)};
  }

  Rewriter& r;
  Var y;
  const Node* node = nullptr;
  ops::IntegerConv conv;
  Vars inputs;
};

Vars fuse_addend(Rewriter& r, Var y, Var addend) {
  LayerEdit layer(r, y);
  if (!layer.gives(DType::i32) && !layer.gives(DType::f32)) return {};
  Var& slot = layer.inputs[layer.gives(DType::i32) ? In::bias : In::shift];
  if (slot || !layer.takes_row(addend)) return {};
  slot = layer.row(addend);
  return layer.rebuilt();
}

Vars fuse_scale(Rewriter& r, Var sums, Var scale) {
  LayerEdit layer(r, sums);
  if (!layer.gives(DType::i32) || !layer.takes_row(scale)) return {};
  layer.inputs[In::scale] = layer.row(scale);
  return layer.rebuilt();
}

/// The layer's constant shift as an int32 bias. None unless it is a whole multiple of the scale, or
/// if a sum could then overflow.
Var as_bias(const LayerEdit& layer) {
  if (layer.inputs[In::bias] || !is_byte(layer.inputs[In::x].dtype())) return {};
  const ops::Filter& filter = layer.conv.geometry.filter;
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
  const auto quant = byte_params(r, node);
  if (!quant) return {};
  const auto [y, range] = without_clamps(r, r.in(node, 0), *quant);
  LayerEdit layer(r, y);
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
    *row = *row / quant->scale();
    if (!is_finite(*row)) return {};
  }
  layer.conv.range = range;
  return layer.rebuilt();
}

Vars fuse_table(Rewriter& r, const Node& lookup, const Tensor& table) {
  LayerEdit layer(r, r.in(lookup, 0));

  if (!layer.gives(table.dtype()) || layer.conv.table.has_value() || layer.inputs[In::residual])
    return {};
  const auto entries = table.values<std::uint8_t>();
  const int low = entries.front();
  const int high = std::max<int>(low, entries.back());
  bool only_clamps = true;
  for (int i = 0; i < 256; ++i) only_clamps = only_clamps && entries[i] == std::clamp(i, low, high);
  if (only_clamps) {
    ByteRange& range = *layer.conv.range;
    range = {range.zero, entries[range.low], entries[range.high]};
  } else {
    layer.conv.table = table;
  }
  return layer.rebuilt(lookup.label);
}

Vars fuse_residual(Rewriter& r, const Node& combine, Combination how) {
  for (const auto& [y, residual] : both_orders(r, combine)) {
    LayerEdit layer(r, y);
    if (layer.node != nullptr && !layer.inputs[In::residual] && y.dims() == residual.dims()) {
      layer.inputs[In::residual] = residual;
      layer.conv.combination = how;
      return layer.rebuilt(combine.label);
    }
    how = ops::swapped(how);
  }
  return {};
}

Vars mean_of_bytes(Rewriter& r, const Node& mean) {
  const auto x = bytes_behind(r, r.in(mean, 0));
  if (!x || !r.in(mean, 1)) return {};
  Ints axes = ops::normalize_axes(constant_ints(r.in(mean, 1)), r.var(x->id).rank());
  std::ranges::sort(axes);
  if (axes.empty() || axes.back() - axes.front() >= std::ssize(axes)) return {};
  const ops::ByteMean op = {static_cast<int>(axes.front()), static_cast<int>(axes.back()) + 1,
                            x->quant};
  const Var y = ops::emit(op, {r.var(x->id)}, mean.op.text());
  return {mean.attributes.flag("keepdims", true) ? y : squeeze(y, axes)};
}

/// Moves a Transpose before the Quantize that feeds it, since floats transpose faster than bytes.
Vars transpose_floats(Rewriter& r, const Node& node) {
  const Node* quantize = r.sole_producer(r.in(node, 0));
  if (ops::as<ops::Quantize>(quantize) == nullptr || !byte_params(r, *quantize)) return {};
  Vars inputs = r.inputs_of(*quantize);
  inputs[0] = transpose(inputs[0], perm_of(r, node));
  return rebuild(r, *quantize, inputs, {});
}

}  // namespace

Vars fuse_requantization(Rewriter& r, const Node& node) {
  if (ops::as<ops::Quantize>(node) != nullptr) return fuse_quantize(r, node);
  if (ops::as<ops::Dequantize>(node) != nullptr && scalar_for(r.in(node, 2), r.in(node, 0)) == 0.0F)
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
  if (const auto* lookup = ops::as<ops::Lookup>(node)) return fuse_table(r, node, lookup->table);
  if (const auto* combine = ops::as<ops::Combine>(node))
    return fuse_residual(r, node, combine->how);
  if (node.op == Op::ReduceMean) return mean_of_bytes(r, node);
  return node.op == Op::Transpose ? transpose_floats(r, node) : Vars();
}

}  // namespace skerry::passes
