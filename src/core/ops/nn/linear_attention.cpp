// LinearAttention: each head keeps a matrix from keys to values, which each position updates.

#include <algorithm>

#include "core/ops/common/expansions.h"
#include "core/ops/nn/recurrent.h"

namespace skerry::ops {

LinearAttention::LinearAttention(const Attributes& a)
    : query_heads(a.integer("q_num_heads")),
      key_heads(a.integer("kv_num_heads")),
      heads(a.integer("v_num_heads", 0) == 0 ? key_heads : a.integer("v_num_heads")),
      output_heads(std::max(query_heads, heads)),
      scale(a.real("scale", 0)) {
  require(key_heads > 0 && query_heads > 0 && heads > 0 && query_heads % key_heads == 0 &&
              heads % key_heads == 0 && (query_heads == key_heads || heads == key_heads),
          "{} heads of queries, {} of keys and {} of values do not fit together", query_heads,
          key_heads, heads);
  const int rule = a.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  decays = rule < 2;
  corrects = rule % 2 == 0;
}

Vars LinearAttention::upgrade(Expansion& io) {
  if (!is_half(io.dtype(query)) && !(io.has(past) && is_half(io.dtype(past)))) return {};
  Vars inputs;
  for (int i = 0; i < io.inputs(); ++i) inputs.push_back(widen(io[i]));
  Vars y = io.builder.add(Op::LinearAttention, inputs, io.node().attributes, io.outputs());
  for (int i = 0; i < io.outputs(); ++i)
    y[i] = cast(y[i], io.dtype(i > 0 && io.has(past) ? past : query));
  return y;
}

void LinearAttention::infer(Inference& io) const {
  require(io.common_dtype(query, beta) == DType::f32, "the inputs should hold floats");
  require(io.has(decay) == decays && io.has(beta) == corrects,
          "the inputs 'decay' and 'beta' should be given just if the update rule uses them");
  const Dims q = io.dims(query, 3);
  const Dim key_size = q[2] / query_heads;
  const Dim value_size = io.dims(value, 3)[2] / heads;
  const auto check = [&](int i, Dim width, Dim or_width) {
    require(!io.has(i) || !conflict(io.dims(i, 3), {q[0], q[1], width}) ||
                !conflict(io.dims(i, 3), {q[0], q[1], or_width}),
            "input {} should have the shape {}", i, Dims{q[0], q[1], width});
  };
  check(query, key_size * query_heads, key_size * query_heads);
  check(key, key_size * key_heads, key_size * key_heads);
  check(value, value_size * heads, value_size * heads);
  check(decay, heads, key_size * heads);
  check(beta, heads, 1);
  const Dims state = {q[0], heads, key_size, value_size};
  require(!io.has(past) || !conflict(io.dims(past, 4), state),
          "the past state should have the shape {}", state);
  require(io.outputs() >= 2, "it should have at least 2 outputs");
  io.set(0, DType::f32, {q[0], q[1], value_size * output_heads});
  io.set(1, DType::f32, state);
  io.set(2, DType::f32, {q[0], q[1], heads, key_size, value_size});
}

Table linear_attention_table() {
  return {define<LinearAttention>("LinearAttention", {3, 6}, keeps_half)};
}

}  // namespace skerry::ops
