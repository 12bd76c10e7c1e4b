// Quantized operators whose operands are all known only at run time: DynamicQuantizeLinear, and the
// product of two activations. The rule for that product runs late, so it leaves alone those that
// have become part of a float attention.

#include "backends/cpu/lower/rules.h"
#include "core/passes/quantized/rules.h"

namespace skerry::cpu {
namespace {

/// The same product, but of the source of a transposed operand if that leaves it dense enough.
Vars absorb_transposes(Rewriter& r, const Node& node, ByteMatMul op) {
  Vars inputs = r.inputs_of(node);
  if (!passes::absorb_transposed_input(r, op.product, inputs)) return {};
  return {ops::emit(std::move(op), inputs, node.label)};
}

Vars multiply_bytes(Rewriter& r, const Node& node, const ops::BatchedMatMul& product) {
  const auto a = passes::bytes_behind(r, r.in(node, 0));
  const auto b = passes::bytes_behind(r, r.in(node, 1));
  if (!a || !b) return {};
  return {ops::emit(ByteMatMul{product},
                    {r.var(a->id), r.var(b->id), r.scalar(a->quant.zero_point(), DType::u8),
                     r.scalar(b->quant.zero_point(), DType::u8),
                     r.scalar(a->quant.scale() * b->quant.scale(), DType::f32)},
                    node.label)};
}

/// Has the product before a Dequantize or a Quantize do that node's work.
Vars fuse_conversion(Rewriter& r, const Node& node) {
  const Var y = r.in(node, 0);
  const Node* before = r.sole_producer(y);
  if (ops::as<ByteMatMul>(before) == nullptr) return {};
  ByteMatMul op = *ops::as<ByteMatMul>(before);
  Vars inputs = r.inputs_of(*before);
  inputs.resize(ByteMatMul::scale + 1);
  Var& scale = inputs.back();
  if (passes::is_dequantize(node)) {
    if (scale || r.in(node, 1).type().rank() != 0 || passes::scalar_for(r.in(node, 2), y) != 0.0F)
      return {};
    scale = r.in(node, 1);
  } else {
    const auto quant = passes::byte_params(r, node);
    if (!quant || !scale.is_constant()) return {};
    scale = scale / quant->scale();
    if (!passes::is_finite(scale)) return {};
    op.range = ByteRange{quant->zero_point()};
  }
  return {passes::rebuild_as(std::move(op), r, *before, inputs, before->label)};
}

}  // namespace

// Zero points for each row or column, vectors, and all faults are left to the node's expansion.
Vars as_byte_product(Rewriter& r, const Node& node) {
  if (node.op != Op::MatMulInteger || !r.options().only_runs) return {};
  Vars inputs(4);
  for (const int i : {0, 1}) {
    const Var x = r.in(node, i);
    const Var zero = r.in(node, i + 2) ? r.in(node, i + 2) : scalar_like(x, 0);
    if (!passes::is_byte(x.dtype()) || x.rank() < 2 || zero.dtype() != x.dtype() ||
        zero.rank() > 1 || product(zero.dims()) != 1) {
      return {};
    }
    inputs[i] = x.dtype() == DType::i8 ? passes::flipped(x) : x;
    inputs[i + 2] = x.dtype() == DType::i8 ? passes::flipped(zero) : zero;
  }
  return {ops::emit(ByteMatMul{}, inputs, node.op.text())};
}

Vars lower_byte_products(Rewriter& r, const Node& node) {
  if (const auto* op = ops::as<ops::BatchedMatMul>(node)) return multiply_bytes(r, node, *op);
  if (const auto* op = ops::as<ByteMatMul>(node)) return absorb_transposes(r, node, *op);
  return passes::is_quantize(node) || passes::is_dequantize(node) ? fuse_conversion(r, node)
                                                                  : Vars();
}

Vars as_dynamic_quantize(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  if (node.op != Op::DynamicQuantizeLinear || !r.options().only_runs || !passes::is_f32(x) ||
      node.outputs.size() > 3) {
    return {};
  }
  return ops::emit(DynamicQuantize{}, {x}, node.op.text(), static_cast<int>(node.outputs.size()));
}

}  // namespace skerry::cpu
