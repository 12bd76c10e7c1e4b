// ONNX Runtime's DynamicQuantizeLSTM has weights of 8 bits, and rounds the input and each state to
// 8 bits too. Its expansion computes in floats, whose weights are four times as large and so leave
// L2 on each step. This rule keeps the integers.

#include <utility>

#include "backends/cpu/lower/rules.h"
#include "core/ops/common/expansions.h"
#include "core/passes/match.h"
#include "core/passes/quantized/rules.h"

namespace skerry::cpu {

// All rarer forms, and all faults, are left to the node's expansion.
Vars as_integer_lstm(Rewriter& r, const Node& node) {
  enum Input {
    x,
    w,
    recurrent,
    bias,
    lengths,
    first_h,
    first_c,
    peepholes,
    w_scale,
    w_zero,
    r_scale,
    r_zero
  };
  if (node.op != OpType("com.microsoft.DynamicQuantizeLSTM") || !r.options().only_runs) return {};
  const auto in = [&](int i) { return r.in(node, i); };
  const ops::Cell cell(ops::Cell::Kind::lstm, node.attributes);
  const Index directions = cell.directions();
  const Index hidden = node.attributes.integer("hidden_size", 0);
  const Index width = 4 * std::min(hidden, max_elements);
  if (hidden <= 0 || !passes::is_f32(in(x)) || in(x).type().rank() != 3 || node.outputs.size() > 3)
    return {};
  for (const auto [weights, scale, zero] :
       {std::array{w, w_scale, w_zero}, {recurrent, r_scale, r_zero}}) {
    const Dim depth = weights == w ? in(x).dims()[2] : hidden;
    const auto is_parameter = [&](Var v) {
      return v.is_constant() &&
             (v.dims() == Dims{directions} || v.dims() == Dims{directions, width});
    };
    if (!in(weights).is_constant() || !passes::is_byte(in(weights).dtype()) ||
        conflict(in(weights).dims(), {directions, depth, width}) || !is_parameter(in(scale)) ||
        !passes::is_f32(in(scale)) || !is_parameter(in(zero)) ||
        in(zero).dtype() != in(weights).dtype()) {
      return {};
    }
  }
  const auto has_dims = [&](int i, Index columns) {
    return !in(i) || (passes::is_f32(in(i)) && in(i).type().dims == Dims{directions, columns});
  };
  if (!has_dims(bias, 2 * width) || !has_dims(peepholes, 3 * hidden)) return {};

  const auto by_column = [&](int i) {
    return reshape(
        call(Op::Expand, {reshape(in(i), {directions, -1}), r.ints({directions, width})}), {-1});
  };
  Var biases;
  if (in(bias))
    biases = reshape(slice(in(bias), 1, 0, width) + slice(in(bias), 1, width, 2 * width), {-1});
  const Var matrix = reshape(transpose(in(w), {1, 0, 2}), {-1, directions * width});
  const Var inputs = call(OpType("com.microsoft.DynamicQuantizeMatMul"),
                          {in(x), matrix, by_column(w_scale), by_column(w_zero), biases});

  IntegerRecurrence op = {{cell, hidden}};
  const Tensor& codes = *in(recurrent).constant();
  const Ints zeros = passes::constant_ints(by_column(r_zero));
  const auto scales = by_column(r_scale).constant()->values<float>();
  for (Index d = 0; d < directions; ++d) {
    const IntegerWeights weights = {
        reinterpret_cast<const Byte*>(codes.bytes()) + d * hidden * width,
        codes.dtype() == DType::i8,
        {zeros.begin() + d * width, zeros.begin() + (d + 1) * width},
        true};
    op.matrices.push_back(
        {pack_weights(kernels_of(r), as_cpu(r.options().host).pool,
                      ops::Filter{.out_channels = width, .in_channels = hidden}.shape(), weights),
         {scales.begin() + d * width, scales.begin() + (d + 1) * width}});
  }
  return ops::emit(std::move(op),
                   {inputs, {}, {}, {}, in(lengths), in(first_h), in(first_c), in(peepholes)},
                   "DynamicQuantizeLSTM", static_cast<int>(node.outputs.size()));
}

}  // namespace skerry::cpu
