// ONNX's building blocks of language models.

#include <limits>

#include "core/ops/common/attention.h"

namespace skerry::ops {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

struct Attention final : Operator {
  Index left_window;
  Index right_window;

  explicit Attention(const Attributes& a)
      : left_window(a.integer("left_window_size", -1)),
        right_window(a.integer("right_window_size", -1)) {
    require(left_window >= -1 && right_window >= -1, "a window's size should be at least -1");
    if (a.flag("is_causal")) right_window = 0;
  }

  /// The mask as a bias, which shuts out the keys past its end.
  static Var given_bias(Var mask, Var queries, Var keys) {
    const Var bias = mask.dtype() == DType::boolean ? mask_bias(mask, queries, minus_infinity)
                                                    : cast(mask, queries.dtype());
    if (bias.rank() == 0 || bias.dims().back() == keys.dims()[2]) return bias;
    Builder& b = *mask.builder;
    const Var missing = call(Op::Max, {shape_of(keys, 2, 3) - shape_of(bias, -1), b.ints({0})});
    return call(Op::Pad, {bias, concat({b.ints({0}), missing}, 0),
                          scalar_like(bias, minus_infinity), b.ints({-1})});
  }

  /// Which keys each query's position lets it see, or none if it sees all.
  Var visible(Expansion& io, Var queries, Var keys) const {
    Var allowed;
    const auto demand = [&](Op comparison, Var limit) {
      const Var holds = call(comparison, {key_positions(keys), limit});
      allowed = allowed ? call(Op::And, {allowed, holds}) : holds;
    };
    Var offset = io.has(4) ? size_along(io[4], 2) : Var();
    if (io.has(6)) {
      require(!io.has(4), "it takes either a past or 'nonpad_kv_seqlen', not both");
      const Var lengths = along_channels(io[6], 5);
      offset = lengths - size_along(queries, 2);
      demand(Op::Less, lengths);
    }
    const auto reach = [](Index size) { return static_cast<double>(std::min(size, max_elements)); };
    if (right_window >= 0)
      demand(Op::LessOrEqual, query_positions(queries, offset) + reach(right_window));
    if (left_window >= 0)
      demand(Op::GreaterOrEqual, query_positions(queries, offset) - reach(left_window));
    return allowed;
  }

  Vars expand(Expansion& io) const override {
    const Attributes& a = io.attributes;
    require(io.has(4) == io.has(5), "the past keys and values should be given together");
    const DType dtype = io.common_dtype(0, 1);
    const auto operand = [&](int i, std::string_view heads) {
      return io.rank(0) == 4 ? io[i] : split_heads(io[i], a.integer(heads));
    };
    const Var keys = after_past(io[4], operand(1, "kv_num_heads"));
    const Var values = after_past(io[5], operand(2, "kv_num_heads"));
    require(keys.rank() == 4, "the queries and keys should have the same axes");
    const Var queries = widen(operand(0, "q_num_heads"));

    DotProductAttention attention{queries, widen(keys), cast(values, queries.dtype())};
    if (io.has(3)) attention.bias = given_bias(io[3], queries, keys);
    if (const Var allowed = visible(io, queries, keys))
      attention.bias = plus(mask_bias(allowed, queries, minus_infinity), attention.bias);
    attention.is_bias_given = io.has(3) || io.has(6);
    if (a.has("scale")) attention.scale = a.real("scale");
    attention.cap = a.real("softcap", 0);
    if (a.has("softmax_precision"))
      attention.softmax_dtype = dtype_from_onnx(a.integer("softmax_precision"));
    const auto [scaled, capped, biased, probabilities, output] = attention.build();

    // A query that may see no key gives zeros, where Softmax gives NaN.
    const auto guarded = [&](Var y) {
      if (!io.has(3) && !io.has(6) && left_window < 0) return y;
      const Var bias = attention.bias;
      const Var best = bias.rank() == 0 ? bias : reduce(Op::ReduceMax, bias, {-1});
      const Var is_blind = call(Op::Equal, {best, scalar_like(y, minus_infinity)});
      return call(Op::Where, {is_blind, scalar_like(y, 0), y});
    };
    const Index mode = a.integer("qk_matmul_output_mode", 0);
    require(mode >= 0 && mode <= 3, "'qk_matmul_output_mode' is {}, but should be 0 to 3", mode);
    const Var y = guarded(output);
    const Var scores = mode == 3 ? guarded(probabilities) : Vars{scaled, capped, biased}[mode];
    return {cast(io.rank(0) == 4 ? y : merge_heads(y), dtype), keys, values, cast(scores, dtype)};
  }
};

struct RotaryEmbedding final : Operator {
  void infer(Inference& io) const override { io.set_like(0, 0); }

  Vars expand(Expansion& io) const override {
    const bool has_heads = io.rank(0) == 4;
    const Var x = has_heads ? io[0] : with_heads(io[0], io.attributes.integer("num_heads"));
    const Index size = x.dims()[3].value();
    const Index listed = io.attributes.integer("rotary_embedding_dim", 0);
    const Index rotated = listed == 0 ? size : listed;
    require(rotated >= 0 && rotated <= size && rotated % 2 == 0,
            "it should rotate an even number of a head's {} elements, not {}", size, rotated);
    const Index half = rotated / 2;
    const auto table = [&](int i) {
      const Var rows = io.has(3) ? call(Op::Gather, {io[i], io[3]}) : io[i];
      require(rows.rank() == 3 && io.matches(rows.dims()[2], half),
              "input {} should give {} numbers for each sample and position", i, half);
      const Var spread = unsqueeze(rows, {has_heads ? 1 : 2});
      const Var pairs = concat({shape_of(x, 0, 3), io.builder.ints({half})}, 0);
      return if_broadcasts(spread, spread, pairs, "a table");
    };
    const Var cos = table(1);
    const Var sin = table(2);
    const bool interleaved = io.attributes.flag("interleaved");
    const Var first = interleaved ? slice(x, 3, 0, rotated, 2) : slice(x, 3, 0, half);
    const Var second = interleaved ? slice(x, 3, 1, rotated, 2) : slice(x, 3, half, rotated);
    Vars parts = {first * cos - second * sin, first * sin + second * cos};
    if (interleaved) {
      const Var pairs = concat({unsqueeze(parts[0], {4}), unsqueeze(parts[1], {4})}, 4);
      parts = {regroup(pairs, 3, 5, {rotated})};
    }
    if (rotated < size) parts.push_back(slice(x, 3, rotated, size));
    return {reshape_like(concat(parts, 3), io[0])};
  }
};

/// SwiGLU and GeGLU.
Vars expand_gated_unit(Expansion& io) {
  require(io.matches(io.dims(0), io.dims(1)), "the inputs should have the same shape");
  return {call(io.node().op == Op::SwiGLU ? Op::Swish : Op::Gelu, {io[0]}, io.attributes) * io[1]};
}

Vars expand_causal_conv_with_state(Expansion& io) {
  const Dims x = io.dims(0, 3);
  const Shape w = to_shape(io.dims(1, 3));
  const Index dilation = io.attributes.integer("dilation", 1);
  require(w[1] == 1 && w[2] > 0 && dilation > 0,
          "it needs one kernel for each channel, and a positive dilation");
  const Index history = (Dim(w[2] - 1) * dilation).value();
  require(!io.has(3) ||
              (!conflict(io.dims(3), {x[0], x[1], history}) && io.matches(io.dims(3)[2], history)),
          "the past state should hold {} positions of each channel", history);
  const Var all = io.has(3) ? concat({io[3], io[0]}, 2)
                            : call(Op::Pad, {io[0], io.builder.ints({0, 0, history, 0, 0, 0})});
  // Conv needs room for one window, so an input that may be empty gets a spare position.
  const Index spare = x[2].value_or(0) == 0 ? 1 : 0;
  Var y = call(Op::Conv, {all, io[1], io[2]},
               {{"group", w[0]}, {"dilations", Ints{dilation}}, {"pads", Ints{0, spare}}});
  if (io.attributes.choice("activation", {"none", "silu", "swish"}) != 0) y = call(Op::Swish, {y});
  return {spare == 0 ? y : slice(y, 2, 0, -1),
          slice(all, 2, history == 0 ? max_elements : -history, max_elements)};
}

}  // namespace

Table transformers_table() {
  return {
      define<Attention>("Attention", {3, 7}, keeps_half),
      define<RotaryEmbedding>("RotaryEmbedding", {3, 4}),
      define<expand_gated_unit>("SwiGLU", {2}),
      define<expand_gated_unit>("GeGLU", {2}),
      define<expand_causal_conv_with_state>("CausalConvWithState", {2, 4}),
  };
}

}  // namespace skerry::ops
