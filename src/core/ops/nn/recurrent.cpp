// RNN, GRU and LSTM: one product for the inputs of all steps, and then a recurrence.

#include "core/ops/nn/recurrent.h"

namespace skerry::ops {
namespace {

struct RecurrentLayer final : Operator {
  Cell cell;
  bool batch_first;

  RecurrentLayer(const Attributes& a, Cell::Kind kind)
      : cell(kind, a), batch_first(a.flag("layout")) {}

  /// Checks the weights, whose shapes must be known.
  Index hidden_size(const Operands& io) const {
    const Index hidden = io.node().attributes.integer("hidden_size", io.dims(2, 3)[2].value());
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

Table recurrent_table() {
  return {
      define<RecurrentLayer, Cell::Kind::rnn>("RNN", {3, 6}),
      define<RecurrentLayer, Cell::Kind::gru>("GRU", {3, 6}),
      define<RecurrentLayer, Cell::Kind::lstm>("LSTM", {3, 8}),

  };
}

}  // namespace skerry::ops
