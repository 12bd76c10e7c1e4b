// The fused operators that ONNX Runtime's optimizers write. They are taken apart again here.

#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

/// The node's activation of `x`. `settings` are named as that operator names them.
Var activated(Expansion& io, Var x, Attributes settings) {
  const OpType name(io.attributes.text("activation", ""));
  if (name.name().empty()) return x;
  require(name.is_any_of({Op::Clip, Op::Elu, Op::HardSigmoid, Op::HardSwish, Op::LeakyRelu,
                          Op::Relu, Op::Selu, Op::Sigmoid, Op::Softplus, Op::Softsign, Op::Tanh,
                          Op::ThresholdedRelu}),
          "its activation is not supported");
  if (name == Op::Clip) {
    return call(name,
                {x, scalar_like(x, settings.real("alpha")), scalar_like(x, settings.real("beta"))});
  }
  // ONNX Runtime passes over settings that the operator lacks, but ONNX's checker does not.
  if (name != Op::Selu) settings.erase("gamma");
  if (name != Op::HardSigmoid) settings.erase("beta");
  if (name != Op::HardSigmoid && (name == Op::Relu || !name.name().ends_with("lu")))
    settings.erase("alpha");
  return call(name, {x}, std::move(settings));
}

/// The attributes of the layer itself: those of its activation would make it invalid ONNX.
Attributes without_activation(const Attributes& fused) {
  Attributes own;
  for (const Attribute& attribute : fused) {
    if (!attribute.name.starts_with("activation")) own.set(attribute);
  }
  return own;
}

Vars expand_fused_conv(Expansion& io) {
  const Floats parameters = io.attributes.reals("activation_params");
  Attributes settings;
  if (!parameters.empty()) settings.set({"alpha", parameters[0]});
  if (parameters.size() > 1) settings.set({"beta", parameters[1]});
  const Var y = call(Op::Conv, {io[0], io[1], io[2]}, without_activation(io.attributes));
  return {activated(io, plus(y, io[3]), settings)};
}

Vars expand_fused_gemm(Expansion& io) {
  const Attributes& a = io.attributes;
  Attributes settings;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (a.has("activation_" + name)) settings.set({name, a.real("activation_" + name)});
  }
  return {activated(io, call(Op::Gemm, {io[0], io[1], io[2]}, without_activation(a)), settings)};
}

Vars expand_fused_matmul(Expansion& io) {
  const Attributes& a = io.attributes;
  const auto operand = [&](Var x, std::string_view batch, std::string_view matrix) {
    if (a.flag(batch)) {
      require(x.rank() >= 3, "'{}' needs at least 3 axes", batch);
      x = move_axis(x, 0, x.rank() - 2);
    }
    return a.flag(matrix) ? transpose_matrices(x) : x;
  };
  const Var y = call(Op::MatMul, {operand(io[0], "transBatchA", "transA"),
                                  operand(io[1], "transBatchB", "transB")});
  return {a.real("alpha", 1) == 1 ? y : y * a.real("alpha")};
}

/// Gelu, BiasGelu and FastGelu.
Vars expand_gelu(Expansion& io) {
  const bool is_fast = io.node().op.name().ends_with("FastGelu");
  return {call(Op::Gelu, {plus(io[0], io[1])}, {{"approximate", is_fast ? "tanh" : "none"}})};
}

Vars expand_quick_gelu(Expansion& io) {
  return {call(Op::Swish, {io[0]}, {{"alpha", io.attributes.real("alpha", 1.702F)}})};
}

float epsilon_of(const Operands& io) { return io.attributes.real("epsilon", 1e-12F); }

/// Gives the result, the mean, the inverse deviation and the sum that was normalized.
template <bool simplified>
Vars expand_skip_normalization(Expansion& io) {
  const DType dtype = io.common_dtype(0, 4);
  const Var sum = plus(widen(io[0]), widen(io[simplified ? 3 : 4])) + widen(io[1]);
  const Var scale = widen(io[2]);
  require_broadcasts_to(io, scale.dims(), sum.dims(), "the scale");
  const Var mean = simplified ? Var() : reduce(Op::ReduceMean, sum, {-1});
  const Var factor = inverse_rms(simplified ? sum : sum - mean, {-1}, epsilon_of(io));
  const Var y = simplified ? sum * factor * scale
                           : call(Op::LayerNormalization, {sum, scale, widen(io[3])},
                                  {{"epsilon", epsilon_of(io)}});
  const Var zeros = call(Op::ConstantOfShape, {shape_of(factor)});
  return {cast(y, dtype), simplified ? zeros : cast(mean, DType::f32), cast(factor, DType::f32),
          cast(sum, dtype)};
}

/// Gives the result, each sample's length, and the sum that was normalized.
Vars expand_embed_layer_normalization(Expansion& io) {
  io.dims(0, 2);
  require(io.has(1) == io.has(4), "the segments and their embedding should be given together");
  const Var positions = io.has(8) ? io[8] : count_to(size_along(io[0], 1));
  Var sum = call(Op::Gather, {io[2], io[0]}) + call(Op::Gather, {io[3], positions});
  if (io.has(1)) sum = sum + call(Op::Gather, {io[4], io[1]});
  const Var mask = io.has(7) ? with_scalar(Op::Equal, io[7], 1) : io[0] * 0;
  return {call(Op::LayerNormalization, {sum, io[5], io[6]}, {{"epsilon", epsilon_of(io)}}),
          reduce(Op::ReduceSum, cast(mask, DType::i32), {1}, false), sum};
}

}  // namespace

Table microsoft_fused_table() {
  return {
      define<expand_fused_conv>("com.microsoft.FusedConv", {2, 4}),
      define<expand_fused_gemm>("com.microsoft.FusedGemm", {2, 3}),
      define<expand_fused_matmul>("com.microsoft.FusedMatMul", {2}),
      define<expand_gelu>("com.microsoft.Gelu", {1}),
      define<expand_gelu>("com.microsoft.BiasGelu", {2}),
      define<expand_gelu>("com.microsoft.FastGelu", {1, 2}),
      define<expand_quick_gelu>("com.microsoft.QuickGelu", {1}),
      define<expand_skip_normalization<false>>("com.microsoft.SkipLayerNormalization", {3, 5},
                                               keeps_half),
      define<expand_skip_normalization<true>>("com.microsoft.SkipSimplifiedLayerNormalization",
                                              {3, 4}, keeps_half),
      define<expand_embed_layer_normalization>("com.microsoft.EmbedLayerNormalization", {1, 9}),
  };
}

}  // namespace skerry::ops
