// Keeps the tensors between integer layers as bytes.
//
// A QDQ graph dequantizes before each operator and quantizes after it. An operator that only moves
// values can move the bytes instead, any elementwise function of one tensor is a table of 256
// entries, and a sum or product of two is one `ops::Combine`. The trap is that a table must be the
// same on every instruction set, so its entries are computed in float64 by the plain kernels.

#include <algorithm>
#include <map>

#include "core/ops/nn/quantized_parts.h"
#include "core/ops/registry.h"
#include "core/passes/quantized/rules.h"

namespace skerry::passes {
namespace {

Vars quantize_unsigned(Rewriter& r, const Node& node) {
  if (!scalar_for(r.in(node, 2), r.in(node, 0))) return {};
  const Vars inputs = {r.in(node, 0), r.in(node, 1), r.in(node, 2) + 128};
  return {flipped(rebuild_as(ops::Quantize{DType::u8}, r, node, inputs, {}))};
}

Vars dequantize_unsigned(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  if (!scalar_for(r.in(node, 2), x)) return {};
  return rebuild(r, node, {flipped(x), r.in(node, 1), r.in(node, 2) + 128}, {});
}

/// Whether each output element is one of input 0's, and the same one for bytes as for their values.
bool only_picks(const Node& node) {
  const Attributes& a = node.attributes;
  if (node.op == Op::Resize) {
    return a.text("mode", "nearest") == "nearest" &&
           a.text("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  return only_reshapes(node.op) ||
         node.op.is_any_of(
             {Op::Transpose, Op::Slice, Op::Split, Op::Gather, Op::Expand, Op::Tile, Op::Pad}) ||
         (node.op == Op::MaxPool && node.outputs.size() == 1);
}

/// Whether the node is a table that only flips the top bit.
bool is_flip(const Node* node) {
  const auto* lookup = ops::as<ops::Lookup>(node);
  if (lookup == nullptr) return false;
  for (int i = 0; i < 256; ++i) {
    if (lookup->table.bytes()[i] != static_cast<std::byte>(i ^ 128)) return false;
  }
  return true;
}

Vars move_bytes(Rewriter& r, const Node& node) {
  if (node.op != Op::Shape && !only_picks(node)) return {};
  Vars inputs = r.inputs_of(node);
  // In a model of signed operators, the flips on both sides then cancel.
  if (const Node* flip = r.producer(inputs[0]);
      is_flip(flip) && r.in(*flip, 0).dtype() == DType::u8 && inputs[0].dtype() == DType::i8 &&
      node.op != Op::Pad && node.op != Op::Shape) {
    inputs[0] = r.in(*flip, 0);
    Vars outputs = rebuild(r, node, inputs, node.attributes);
    std::ranges::transform(outputs, outputs.begin(), flipped);
    return outputs;
  }
  const auto x = bytes_behind(r, inputs[0]);
  if (!x) return {};
  inputs[0] = r.var(x->id);
  if (node.op == Op::Pad) {
    inputs.resize(4);
    if (inputs[2] && scalar_for(inputs[2], inputs[0]) != 0.0F) return {};
    inputs[2] = r.scalar(x->quant.zero_point(), DType::u8);
  }
  Vars outputs = rebuild(r, node, inputs, node.attributes);
  if (node.op == Op::Shape) return outputs;
  for (Var& y : outputs)
    y = ops::dequantize(y, r.scalar(x->quant.scale(), DType::f32),
                        r.scalar(x->quant.zero_point(), DType::f32));
  return outputs;
}

/// Finds an expression that depends on one tensor of bytes alone, and evaluates it for each byte.
class Tabulator {
 public:
  explicit Tabulator(Rewriter& r) : r_(r) {}

  Vars replace(const Node& node) {
    if (!reaches_source(node) || !source_ || r_.out(node).rank() != source_.rank()) return {};
    Tensor bytes(source_.dtype(), {256});
    for (int i = 0; i < 256; ++i) bytes.bytes()[i] = static_cast<std::byte>(i);
    values_[source_.id] = r_.constant(bytes);
    const Tensor* table = evaluate(node).constant();
    if (table == nullptr) return {};
    if (table->dtype() == bytes.dtype() &&
        std::equal(bytes.bytes(), bytes.bytes() + 256, table->bytes())) {
      return {source_};
    }
    return {rebuild_as(ops::Lookup{*table}, r_, node, {source_},
                       label_.empty() ? "Requantize" : label_, Rewriter::Again::no)};
  }

 private:
  static constexpr int most_nodes = 48;

  bool reaches_source(const Node& node) {
    return ++nodes_ <= most_nodes &&
           std::ranges::all_of(r_.inputs_of(node), [&](Var x) { return reaches_source(x); });
  }

  bool reaches_source(Var x) {
    if (!x || x.is_constant()) return !x || product(x.dims()) == 1;
    const Node* node = r_.producer(x);
    if (ops::as<ops::Lookup>(node) != nullptr) return reaches_source(*node);
    if (is_byte(x.dtype())) return x == (source_ = source_ ? source_ : x);
    return node != nullptr && node->op != Op::Cast && (is_f32(x) || x.dtype() == DType::boolean) &&
           ops::definition_of(*node).is(ops::elementwise) && reaches_source(*node);
  }

  /// The node's result for each of the 256 bytes, as a constant.
  Var evaluate(const Node& node) {
    Vars inputs = r_.inputs_of(node);
    for (Var& x : inputs) {
      if (!x) continue;
      if (!values_.contains(x.id))
        values_[x.id] = x.is_constant() ? reshape(x, {}) : evaluate(*r_.producer(x));
      x = is_f32(x) && !node.lowered ? cast(values_[x.id], DType::f64) : values_[x.id];
    }
    const std::string part = is_quantize(node) || is_dequantize(node) ? "" : label_of(node);
    if (!part.empty() && part != "Cast" && part != "Requantize")
      label_ += label_.empty() ? part : "+" + part;
    const Var y = ops::keeps_integers(&node) ? ops::emit(ops::Dequantize{}, inputs)
                                             : rebuild(r_, node, inputs, node.attributes)[0];
    return y.dtype() == DType::f64 ? cast(y, DType::f32) : y;
  }

  Rewriter& r_;
  Var source_;
  int nodes_ = 0;
  std::map<ValueId, Var> values_;
  std::string label_;
};

Vars combine(Rewriter& r, const Node& quantize, const QuantParams& quant) {
  const auto [y, range] = without_clamps(r, r.in(quantize, 0), quant);
  const Node* node = r.sole_producer(y);
  if (node == nullptr || !is_combination(*node)) return {};
  const auto bytes_of = [&](int i) {
    const Node* kept = r.producer(r.in(*node, i));
    const bool is_signed =
        ops::as<ops::Dequantize>(kept) != nullptr && r.in(*kept, 0).dtype() == DType::i8;
    const Vars as_unsigned = is_signed ? dequantize_unsigned(r, *kept) : Vars();
    return bytes_behind(r, as_unsigned.empty() ? r.in(*node, i) : as_unsigned[0]);
  };
  const auto a = bytes_of(0);
  const auto b = bytes_of(1);
  if (!a || !b) return {};
  const bool multiplies = node->op == Op::Mul;
  const Combination how = {
      multiplies,
      a->quant.zero_point(),
      b->quant.zero_point(),
      a->quant.scale() * (multiplies ? b->quant.scale() : 1) / quant.scale(),
      (node->op == Op::Sub ? -b->quant.scale() : b->quant.scale()) / quant.scale(),
      range};
  return {rebuild_as(ops::Combine{how}, r, *node, {r.var(a->id), r.var(b->id)}, node->op.text())};
}

/// Quantizes each part of a Concat in place of its result. A part that already has the result's
/// scale then needs no step.
Vars join_bytes(Rewriter& r, const Node& quantize) {
  const Node* join = r.sole_producer(r.in(quantize, 0), Op::Concat);
  if (join == nullptr) return {};
  Vars parts = r.inputs_of(*join);
  if (!std::ranges::any_of(parts, [&](Var x) { return bytes_behind(r, x).has_value(); })) return {};
  for (Var& x : parts) x = rebuild(r, quantize, {x, r.in(quantize, 1), r.in(quantize, 2)}, {})[0];
  return rebuild(r, *join, parts, join->attributes);
}

}  // namespace

Vars lower_between_layers(Rewriter& r, const Node& node) {
  if (const auto* dequantize = ops::as<ops::Dequantize>(node)) {
    const bool is_signed = r.in(node, 0).dtype() == DType::i8;
    return is_signed && !dequantize->keeps_integers ? dequantize_unsigned(r, node) : Vars();
  }
  if (ops::as<ops::Lookup>(node) != nullptr) return Tabulator(r).replace(node);
  if (ops::as<ops::Quantize>(node) == nullptr) return move_bytes(r, node);

  if (r.out(node).dtype() == DType::i8) return quantize_unsigned(r, node);
  const auto quant = byte_params(r, node);
  if (!quant) return {};
  Vars y = Tabulator(r).replace(node);
  if (y.empty()) y = combine(r, node, *quant);
  return y.empty() ? join_bytes(r, node) : y;
}

}  // namespace skerry::passes
