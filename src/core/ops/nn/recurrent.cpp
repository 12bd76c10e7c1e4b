// Layers that carry a state along a sequence. An RNN, GRU or LSTM is one product for the inputs of
// all steps, and then a recurrence.

#include "core/ops/nn/recurrent.h"
#include "core/ops/common/expansions.h"

#include <algorithm>

namespace skerry::ops {
namespace {

struct RecurrentLayer final : Operator {
  Cell cell;
  bool batch_first;

  RecurrentLayer(const Attributes& a, Cell::Kind kind)
      : cell(kind, a), batch_first(a.flag("layout")) {}

  /// Checks the weights, whose shapes must be known.
  Index hidden_size(const Operands& io) const {
    const Index hidden = io.attributes.integer("hidden_size", io.dims(2, 3)[2].value());
    require(hidden > 0, "the hidden size should be positive, but is {}", hidden);
    const Index directions = cell.directions();
    const Dim width = Dim(cell.gates()) * hidden;
    require_dims(io, 1, {directions, width, io.dims(0, 3)[2]}, "W");
    require_dims(io, 2, {directions, width, hidden}, "R");
    require_dims(io, 3, {directions, width * 2}, "B");
    require_dims(io, 7, {directions, Dim(hidden) * 3}, "P");
    for (const int i : {1, 2, 3, 7}) {
      if (io.has(i) && !io.type(i).concrete()) throw NotYetKnown();
    }
    return hidden;
  }

  Vars expand(Expansion& io) const override {
    const int outputs = std::min(io.outputs(), cell.kind == Cell::Kind::lstm ? 3 : 2);
    const Index hidden = hidden_size(io);
    const Index width = cell.gates() * hidden;
    const auto swapped = [&](Var v) { return v && batch_first ? transpose(v, {1, 0, 2}) : v; };

    const Var weights = transpose(call(Op::Flatten, {io[1]}, {{"axis", 2}}), {1, 0});
    Var x = call(Op::MatMul, {swapped(io[0]), weights});
    Var bias;
    if (io.has(3)) {
      x = x + reshape(slice(io[3], 1, 0, width), {-1});
      bias = slice(io[3], 1, width, 2 * width);
    }
    const Vars inputs = {x, {}, io[2], bias, io[4], swapped(io[5]), swapped(io[6]), io[7]};
    Vars y = emit(Recurrence{cell, hidden}, inputs, io.node().op.text(), outputs);
    for (int i = 0; i < outputs && batch_first; ++i) {
      y[i] = i == 0 ? transpose(y[i], {2, 0, 1, 3}) : swapped(y[i]);
    }
    return y;
  }
};

}  // namespace

void Recurrence::infer(Inference& io) const {
  const DType dtype = io.common_dtype(0, 3);
  const Dims in = io.dims(x, 3);
  const Dims state = {cell.directions(), in[1], hidden};
  io.set(0, dtype, {in[0], cell.directions(), in[1], hidden});
  io.set(1, dtype, state);
  io.set(2, dtype, state);
  require(dtype == DType::f32 || dtype == DType::f64, "it takes floats, but got {}", dtype);
  require_dims(io, lengths, {in[1]}, "sequence_lens");
  require_dims(io, first_h, state, "initial_h");
  require_dims(io, first_c, state, "initial_c");
  for (int i = lengths; i < io.inputs(); ++i) {
    const DType wanted = i == lengths ? DType::i32 : dtype;
    if (!io.has(i) || io.type(i).dtype == DType::undefined) continue;
    require(io.dtype(i) == wanted, "input {} should be {}, but is {}", i, wanted, io.dtype(i));
  }
}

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
  Vars y = io.builder.add(Op::LinearAttention, inputs, io.attributes, io.outputs());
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

Table recurrent_table() {
  return {
      define<RecurrentLayer, Cell::Kind::rnn>("RNN", {3, 6}),
      define<RecurrentLayer, Cell::Kind::gru>("GRU", {3, 6}),
      define<RecurrentLayer, Cell::Kind::lstm>("LSTM", {3, 8}),
      define<LinearAttention>("LinearAttention", {3, 6}, keeps_half),
  };
}

}  // namespace skerry::ops
