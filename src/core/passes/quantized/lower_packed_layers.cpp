// Keeps weights of 4 and 8 bits packed where the activations are floats.
//
// The rewriter folds whatever has only constant inputs, which would turn such weights into float32,
// at up to eight times their size. So their DequantizeLinear is first replaced by a node that does
// not fold, and each layer that reads it then takes the codes instead. The trap is a model that
// also quantizes its activations: its 8-bit weights must be left to the integer layers.

#include <utility>

#include "core/ops/nn/packed_weights.h"
#include "core/ops/nn/quantized_parts.h"
#include "core/passes/quantized/rules.h"

namespace skerry::passes {
namespace {

/// A DequantizeLinear of constants. It has no kernel, and no back end sees it.
struct HeldWeights {
  static constexpr std::string_view name = "HeldWeights";
  static constexpr ops::Traits traits = ops::never_folded | ops::keeps_half;

  void infer(ops::Inference& io) const {
    io.set(0, ops::dequantized_dtype(attributes, io.dtype(1)), io.dims(0));
  }

  Attributes attributes;
};

/// Leaves the node to its expansion, which computes or refuses all other forms.
void lower_n_bits(Builder& b, Node& node) {
  using enum ops::PackedMatMul::Input;
  const auto in = [&](int i) { return b.var(node.input(i)); };
  const Attributes& a = node.attributes;
  const Index bits = a.integer("bits", 4);
  const ops::PackedMatrix m = {a.integer("N", 0), a.integer("K", 0), static_cast<int>(bits),
                               a.integer("block_size", 0), a.integer("accuracy_level", 0) == 4};
  const auto is_size = [](Index size) { return size > 0 && size < 1 << 30; };
  if (!in(x) || in(x).is_constant() || !in(codes).is_constant() || !in(scales).is_constant() ||
      in(4) || (in(5) && (!in(5).is_constant() || in(5).dims() != Dims{m.filters})) ||
      node.inputs.size() > 6 || a.flag("weight_prepacked") || (bits != 4 && bits != 8) ||
      !is_size(m.filters) || !is_size(m.depth) || !is_size(m.block) ||
      m.block % ops::PackedMatrix::block_unit != 0) {
    return;
  }
  Var zero = in(zero_points);
  if (zero) {
    const Index bytes = m.filters * divide_up(m.blocks() * bits, 8);
    if (!zero.is_constant() || zero.dtype() != DType::u8 || product(zero.dims()) != bytes) return;
    zero = ops::unpack_codes(reshape(zero, {m.filters, -1}), m.blocks(), bits);
  }
  node.inputs = {in(x).id, in(codes).id, in(scales).id, zero.id, in(5).id};
  lower_in_place(node, ops::PackedMatMul{m});
}

}  // namespace

bool keep_weights_packed(Graph& graph) {
  Builder b(graph);
  bool quantizes_activations = false;
  std::vector<bool> has_other_use(graph.values.size());
  for (const ValueId id : graph.results()) has_other_use[id] = true;
  for (const Node& node : graph.nodes) {
    quantizes_activations |= is_dequantize(node) && !b.var(node.input(0)).is_constant();
    const int weights = node.op.is_any_of({Op::MatMul, Op::Gemm})        ? 1
                        : node.op.is_any_of({Op::Gather, Op::Transpose}) ? 0
                                                                         : -1;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      if (node.inputs[i] != no_value && i != weights) has_other_use[node.inputs[i]] = true;
    }
  }

  const auto may_stay_packed = [&](const Node& node) {
    const Var codes = b.var(node.input(0));
    if (node.lowered || !is_dequantize(node) || node.inputs.size() > 3 ||
        node.outputs.size() != 1 || node.output() == no_value || has_other_use[node.output()] ||
        !codes.is_constant() || !b.var(node.input(1)).is_constant() || codes.rank() != 2) {
      return false;
    }
    return bits_of(codes.dtype()) == 4 ||
           (is_byte(codes.dtype()) &&
            (!quantizes_activations || node.attributes.has("block_size")));
  };
  bool holds_any = false;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == Op::MatMulNBits) lower_n_bits(b, node);
    if (may_stay_packed(node)) {
      lower_in_place(node, HeldWeights{node.attributes});
      holds_any = true;
    }
    graph.nodes.push_back(std::move(node));
  }
  return holds_any;
}

Vars lower_packed_layer(Rewriter& r, const Node& node) {
  const bool gathers = node.op == Op::Gather && node.attributes.integer("axis", 0) == 0;
  if (!gathers && !node.op.is_any_of({Op::MatMul, Op::Gemm})) return {};
  const Var other = r.in(node, gathers ? 1 : 0);
  if (other.is_constant() || !(gathers ? other.type().dims.has_value() : is_f32(other))) return {};

  int depth_axis = gathers || node.attributes.flag("transB") ? 1 : 0;
  const Node* source = r.producer(r.in(node, gathers ? 0 : 1));
  // The only Cast here is the rewriter's own, from half precision.
  if (source != nullptr && source->op == Op::Cast && is_half(r.in(*source, 0).type().dtype) &&
      is_f32(r.out(*source))) {
    source = r.producer(r.in(*source, 0));
  }
  if (source != nullptr && source->op == Op::Transpose) {
    if (perm_of(r, *source) == Ints{1, 0}) depth_axis = 1 - depth_axis;
    source = r.producer(r.in(*source, 0));
  }
  const auto* held = ops::as<HeldWeights>(source);
  if (held == nullptr) return {};
  const Var codes = r.in(*source, 0);
  auto weights = ops::pack_weights(codes, r.in(*source, 1), r.in(*source, 2), held->attributes,
                                   depth_axis, bits_of(codes.dtype()));
  if (!weights) return {};
  // Layers that read the same weights share one copy.
  std::string key = format("Packed {} {} ", source->output(), depth_axis);
  for (Var* part : {&weights->codes, &weights->scales, &weights->zero_points}) {
    if (*part) *part = r.shared(key += '+', [&] { return *part; });
  }
  if (gathers) return {cast(weights->unpacked(other), r.out(node).dtype())};
  const Var x = node.attributes.flag("transA") ? transpose(other, {1, 0}) : other;
  return {ops::emit(ops::PackedMatMul{weights->matrix},
                    {x, weights->codes, weights->scales, weights->zero_points}, node.op.text())};
}

Vars release_held_weights(Rewriter& r, const Node& node) {
  const auto* held = ops::as<HeldWeights>(node);
  if (held == nullptr) return {};
  return {call(Op::DequantizeLinear, r.inputs_of(node), held->attributes)};
}

}  // namespace skerry::passes
