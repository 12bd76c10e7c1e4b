// The attention operators that ONNX Runtime's transformer optimizer writes.

#include <algorithm>
#include <limits>

#include "core/ops/common/attention.h"
#include "core/ops/nn/quantized_parts.h"

namespace skerry::ops {
namespace {

/// Which keys a mask allows. It marks them, or lists each sample's end and perhaps then its start.
Var allowed_by(Var mask, Var keys) {
  require(is_integer(mask.dtype()) && mask.rank() >= 1 && mask.rank() <= 3,
          "only a mask of integers with 1 to 3 axes is supported");
  if (mask.rank() > 1) {
    return unsqueeze(with_scalar(Op::Greater, mask, 0), axes_between(1, 5 - mask.rank()));
  }
  const Dim batch = keys.dims()[0];
  require(!mask.dims()[0].conflicts(batch) || !mask.dims()[0].conflicts(batch * 2),
          "only a mask that lists one or two positions for each sample is supported");
  Builder& b = *mask.builder;
  // If there is one row, it holds the ends.
  const Var rows = call(
      Op::Reshape,
      {cast(mask, DType::i64), concat({b.ints({-1}), shape_of(keys, 0, 1), b.ints({1, 1, 1})}, 0)});
  const Var starts = reduce(Op::ReduceSum, slice(rows, 0, 1, max_elements), {0}, false);
  return call(Op::And, {call(Op::Less, {key_positions(keys), squeeze(slice(rows, 0, 0, 1), {0})}),
                        call(Op::GreaterOrEqual, {key_positions(keys), starts})});
}

/// The keys and values of `attention` include the past. Its bias may be set.
DotProductAttention::Stages attend(Expansion& io, DotProductAttention attention, Var mask,
                                   Var past) {
  const Attributes& a = io.attributes;
  for (const auto* name : {"do_rotary", "past_present_share_buffer"})
    require(!a.flag(name), "the attribute '{}' is not supported; export without it", name);
  const Var queries = attention.queries;
  require(attention.keys.rank() == 4, "packed keys and values are not supported");
  attention.is_bias_given = mask || attention.bias;
  if (mask) {
    const float penalty = a.real("mask_filter_value", -10000);
    attention.bias =
        plus(mask_bias(allowed_by(mask, attention.keys), queries, penalty), attention.bias);
  }
  if (a.flag("unidirectional")) {
    const Var position = query_positions(queries, past ? size_along(past, -2) : past);
    const Var seen = call(Op::LessOrEqual, {key_positions(attention.keys), position});
    attention.bias =
        plus(mask_bias(seen, queries, -std::numeric_limits<double>::infinity()), attention.bias);
  }
  if (a.real("scale", 0) != 0) attention.scale = a.real("scale");
  return attention.build();
}

/// Self-attention, from the queries, keys and values side by side. Gives the output and the
/// present.
Vars attend_to_self(Expansion& io, Var all, Var mask, Var past, Var bias) {
  const Index width = io.dims(1, 2)[1].value();
  Ints sizes = io.attributes.ints("qkv_hidden_sizes");
  if (sizes.empty()) sizes.assign(3, width / 3);
  require(sizes.size() == 3, "'qkv_hidden_sizes' should list 3 sizes");
  require(!past || (past.rank() == 5 && !past.dims()[0].conflicts(2)),
          "the past should stack the keys and the values");
  Vars parts = io.builder.add(Op::Split, {all, io.builder.ints(sizes)}, {{"axis", -1}}, 3);
  for (Var& part : parts) part = split_heads(part, io.attributes.integer("num_heads"));
  for (int i = 0; i < 2 && past; ++i)
    parts[i + 1] = after_past(squeeze(slice(past, 0, i, i + 1), {0}), parts[i + 1]);
  const Var y = merge_heads(attend(io, {parts[0], parts[1], parts[2], bias}, mask, past).output);
  if (io.outputs() == 1) return {y};
  return {y, concat({unsqueeze(parts[1], {0}), unsqueeze(parts[2], {0})}, 0)};
}

Vars expand_attention(Expansion& io) {
  return attend_to_self(io, plus(call(Op::MatMul, {io[0], io[1]}), io[2]), io[3], io[4], io[5]);
}

Vars expand_q_attention(Expansion& io) {
  const Var sums = integer_matmul({io[0], per_tensor(io[6])}, {io[1], io[7]});
  const Var all = dequantize(sums, per_tensor(io[3]) * per_column(io[4]), {}) + io[2];
  return attend_to_self(io, all, io[5], io[8], {});
}

Vars expand_multi_head_attention(Expansion& io) {
  require(io.has(1) && io.has(2), "packed queries, keys or values are not supported");
  require(!io.has(8) && !io.has(9), "a cache that the past and the present share is not supported");
  require(io.has(6) == io.has(7), "the past keys and values should be given together");
  const Index hidden = io.dims(0, 3)[2].value();
  const auto operand = [&](int i) {
    // Keys and values that have heads already are a cache, which has its bias too.
    if (io.rank(i) == 4) return io[i];
    const Index end = i == 2 ? max_elements : (i + 1) * hidden;
    return split_heads(io.has(3) ? io[i] + slice(io[3], 0, i * hidden, end) : io[i],
                       io.attributes.integer("num_heads"));
  };
  const Var keys = after_past(io[6], operand(1));
  const Var values = after_past(io[7], operand(2));
  const auto stages = attend(io, {operand(0), keys, values, io[5]}, io[4], io[6]);
  return {merge_heads(stages.output), keys, values, stages.biased};
}

/// Causal attention with a cache, in which each sample has its own length. The cache may grow with
/// each call, or have room to spare.
Vars expand_group_query_attention(Expansion& io) {
  enum Input { query, key, value, past_key, past_value, last, total, cos, sin, bias = 10 };
  const Attributes& a = io.attributes;
  for (const auto* name : {"smooth_softmax", "qk_output", "sliding_window_cache"})
    require(a.integer(name, 0) <= 0, "the attribute '{}' is not supported; export without it",
            name);
  require(a.flag("causal", true), "only causal attention is supported");
  for (int i = sin + 1; i < io.inputs(); ++i)
    require(i == bias || !io.has(i), "input {} is not supported; export without it", i);
  require(io.has(key) == io.has(value) && io.has(past_key) == io.has(past_value),
          "the keys and the values should be given together");
  require(io.has(last) && io.has(total), "the sequences' lengths are missing");
  Builder& b = io.builder;
  const Index heads = a.integer("num_heads");
  const Index shared = a.integer("kv_num_heads");
  require(std::min(heads, shared) > 0 && std::max(heads, shared) <= max_elements,
          "the numbers of heads should be positive");
  Vars parts =
      io.has(key)
          ? Vars{split_heads(io[query], heads), split_heads(io[key], shared),
                 split_heads(io[value], shared)}
          : b.add(Op::Split,
                  {split_heads(io[query], heads + 2 * shared), b.ints({heads, shared, shared})},
                  {{"axis", 1}}, 3);

  // A first prompt may be padded on the right, and is then longer than its sample.
  const Var lengths = reshape(cast(io[last], DType::i64), {-1}) + 1;
  const Var steps = size_along(parts[query], 2);
  const Var starts = with_scalar(Op::Max, lengths - steps, 0);
  const Var total_length = reshape(cast(io[total], DType::i64), {1});
  const Var shortest =
      call(Op::Where, {call(Op::Equal, {total_length, steps}), scalar_like(steps, 0), steps});
  const Var positions = unsqueeze(starts, {1}) + key_positions(parts[query]);
  for (int i = query; i <= key && a.flag("do_rotary"); ++i) {
    parts[i] = call(Op::RotaryEmbedding, {parts[i], io[cos], io[sin], positions},
                    {{"interleaved", a.integer("rotary_interleaved", 0)},
                     {"rotary_embedding_dim", 2 * io.dims(cos, 2)[1].value()}});
  }
  for (int i = key; i <= value; ++i) {
    Var past = io.has(past_key) ? io[past_key + i - key] : slice(parts[i], 2, 0, 0);
    require(past.rank() == 4, "the past should have 4 axes");
    // Model builders leave the size of a head open here, which the nodes after this one need.
    if (!past.dims()[1].known() || !past.dims()[3].known())
      past = reshape(past, {0, shared, 0, parts[i].dims()[3].value()});
    // What a cache holds after a sample's end may be anything, even NaN.
    const Var is_filled =
        call(Op::Less, {unsqueeze(key_positions(past), {1}), unsqueeze(starts, {1, 2, 3})});
    const Var filled = call(Op::Where, {is_filled, past, scalar_like(past, 0)});
    const Var held = shape_of(past, 2, 3);
    const Var pads = concat({b.ints({0}), with_scalar(Op::Max, total_length - held, 0)}, 0);
    // A length that is too short for the new positions, or that skips some, becomes an index that
    // every back end refuses.
    const Var is_possible = call(Op::And, {call(Op::LessOrEqual, {shortest, lengths}),
                                           call(Op::LessOrEqual, {starts, held})});
    parts[i] = call(OpType("TensorScatter"),
                    {call(Op::Pad, {filled, pads, {}, b.ints({2})}), parts[i],
                     call(Op::Where, {is_possible, starts, scalar_like(starts, -1)})});
  }

  const Var own = unsqueeze(positions, {1, 3});
  Var seen = call(Op::LessOrEqual, {key_positions(parts[key]), own});
  if (const Index window = a.integer("local_window_size", -1); window > 0) {
    const Var first = own - static_cast<double>(std::min(window, max_elements));
    seen = call(Op::And, {seen, call(Op::Greater, {key_positions(parts[key]), first})});
  }
  DotProductAttention attention = {
      parts[query], parts[key], parts[value],
      plus(mask_bias(seen, parts[query], -std::numeric_limits<double>::infinity()), io[bias])};
  attention.is_bias_given = true;
  if (a.real("scale", 0) != 0) attention.scale = a.real("scale");
  attention.cap = a.real("softcap", 0);
  return {merge_heads(attention.build().output), parts[key], parts[value]};
}

/// Where a whole head turns, the tables give its size.
Index rotated_heads(const Operands& io) {
  if (io.attributes.flag("rotary_embedding_dim")) return io.attributes.integer("num_heads");
  return (io.dims(0)[2] / (io.dims(2, 2)[1] * 2)).value();
}

/// ONNX's operator of that name, with the positions as input 1.
Vars expand_rotary_embedding(Expansion& io) {
  const Attributes& a = io.attributes;
  require(!a.flag("is_packed_batching") && a.real("scale", 1) == 1,
          "the attributes 'is_packed_batching' and 'scale' are not supported; export without them");
  require(io.rank(0) == 3 || io.rank(0) == 4, "the input should have 3 or 4 axes");
  require(io.dtype(1) == DType::i64, "the positions should be int64, but are {}", io.dtype(1));
  Var positions = io[1];
  if (io.rank(1) < 2) {
    require(!product(io.dims(1)).conflicts(1),
            "input 1 should hold the first position, or one for each sample and step");
    positions = unsqueeze(count_to(size_along(io[0], -2)) + reshape(io[1], {}), {0});
  }
  Attributes form = {{"interleaved", a.integer("interleaved", 0)},
                     {"rotary_embedding_dim", a.integer("rotary_embedding_dim", 0)}};
  if (io.rank(0) == 3) form.set({"num_heads", rotated_heads(io)});
  return {call(Op::RotaryEmbedding, {io[0], io[2], io[3], positions}, std::move(form))};
}

}  // namespace

Table microsoft_attention_table() {
  return {
      define<expand_attention>("com.microsoft.Attention", {2, 7}),
      define<expand_q_attention>("com.microsoft.QAttention", {5, 9}),
      define<expand_multi_head_attention>("com.microsoft.MultiHeadAttention", {1, 10}),
      define<expand_group_query_attention>("com.microsoft.GroupQueryAttention", {1, 17}),
      define<expand_rotary_embedding>("com.microsoft.RotaryEmbedding", {4}),
  };
}

}  // namespace skerry::ops
