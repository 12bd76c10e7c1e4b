// RNN, GRU and LSTM: one product for the inputs of all steps, and then a recurrence.

#include "backends/cpu/recurrent/recurrence.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

using cpu::Cell;

Cell read_cell(Cell::Kind kind, const Attributes& a) {
  Cell cell{kind, Cell::Direction(a.choice("direction", {"forward", "reverse", "bidirectional"}))};
  const Index each = cell.functions_per_direction();
  const Index count = each * cell.directions();
  Strings names = a.texts("activations");
  if (names.empty()) {
    for (Index i = 0; i < count; ++i)
      names.emplace_back(each > 1 && i % each == 0 ? "Sigmoid" : "Tanh");
  }
  // ONNX's own default for an RNN lists both directions, whether or not there are two.
  require(std::ssize(names) == count || std::ssize(names) == 2 * each,
          "it should have {} activations, but has {}", count, names.size());
  const Floats alphas = a.reals("activation_alpha");
  const Floats betas = a.reals("activation_beta");
  std::span<const float> alphas_left = alphas;
  std::span<const float> betas_left = betas;
  for (const std::string& name : names) cell.functions.emplace_back(name, alphas_left, betas_left);
  if (a.has("clip")) {
    require(a.real("clip") > 0, "'clip' should be positive, but is {}", a.real("clip"));
    cell.clip = a.real("clip");
  }
  cell.input_forget = a.flag("input_forget");
  cell.linear_before_reset = a.flag("linear_before_reset");
  return cell;
}

void expect_dims(const Operands& io, int i, std::string_view name, const Dims& dims) {
  if (!io.has(i) || !io.type(i).dims) return;
  require(!conflict(io.dims(i), dims), "{} should have the shape {}, but has {}", name, dims,
          io.dims(i));
}

/// Takes the inputs of an LSTM, but X is already multiplied, W is left out and B has only its
/// second half. With a "filter", R is packed.
struct Recurrence final : Operator {
  Cell cell;
  Index hidden;
  bool packed;

  explicit Recurrence(const Attributes& a)
      : cell(read_cell(Cell::Kind(a.integer("gates")), a)),
        hidden(a.integer("hidden_size")),
        packed(a.has("filter")) {}

  void infer(Inference& io) const override {
    const DType dtype = io.common_dtype(0, 3);
    const Dims x = io.dims(0, 3);
    const Dims state = {cell.directions(), x[1], hidden};
    io.set(0, dtype, {x[0], cell.directions(), x[1], hidden});
    io.set(1, dtype, state);
    io.set(2, dtype, state);
    require(dtype == DType::f32 || dtype == DType::f64, "it takes floats, but got {}", dtype);
    expect_dims(io, 4, "sequence_lens", {x[1]});
    expect_dims(io, 5, "initial_h", state);
    expect_dims(io, 6, "initial_c", state);
    for (int i = 4; i < io.inputs(); ++i) {
      const DType wanted = i == 4 ? DType::i32 : dtype;
      if (!io.has(i) || io.type(i).dtype == DType::undefined) continue;
      require(io.dtype(i) == wanted, "input {} should be {}, but is {}", i, wanted, io.dtype(i));
    }
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = io.shape(0);
    if (x[1] == 0) return {};
    io.describe("recurrence", (Dim(io.size(0)) * hidden).value());
    return visit_float(io.dtype(0), [&]<class T>(T) -> Kernel {
      const cpu::Recurrence<T> recurrence(io.kernels(), cell, {x[0], x[1], hidden}, packed,
                                          io.threads());
      io.scratch(recurrence.scratch_bytes());
      return [recurrence](const Frame& f) {
        recurrence.run(f.pool,
                       {f.in<T>(0), f.in<T>(2), f.in<T>(3), f.in<std::int32_t>(4), f.in<T>(5),
                        f.in<T>(6), f.in<T>(7), f.out<T>(0), f.out<T>(1), f.out<T>(2)},
                       f.scratch());
      };
    });
  }
};

struct Layer final : Operator {
  Cell cell;
  bool batch_first;

  explicit Layer(const Node& node)
      : cell(read_cell(node.op == Op::LSTM  ? Cell::Kind::lstm
                       : node.op == Op::GRU ? Cell::Kind::gru
                                            : Cell::Kind::rnn,
                       node.attributes)),
        batch_first(node.attributes.flag("layout")) {}

  /// Checks the weights, whose shapes must be known.
  Index hidden_size(const Operands& io) const {
    const Index hidden = io.node().attributes.integer("hidden_size", io.dims(2, 3)[2].value());
    require(hidden > 0, "the hidden size should be positive, but is {}", hidden);
    const Index directions = cell.directions();
    const Dim width = Dim(cell.gates()) * hidden;
    expect_dims(io, 1, "W", {directions, width, io.dims(0, 3)[2]});
    expect_dims(io, 2, "R", {directions, width, hidden});
    expect_dims(io, 3, "B", {directions, width * 2});
    expect_dims(io, 7, "P", {directions, Dim(hidden) * 3});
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
    Attributes attributes = io.node().attributes;
    attributes.erase("filter");
    attributes.set({"label", io.node().op.name()});
    attributes.set({"gates", cell.gates()});
    attributes.set({"matrices", cell.directions() * cell.matrices()});
    attributes.set({"hidden_size", hidden});
    Vars y = io.builder.add(Op::skerry_Recurrence,
                            {x, {}, io[2], bias, io[4], swapped(io[5]), swapped(io[6]), io[7]},
                            std::move(attributes), outputs);
    for (int i = 0; i < outputs && batch_first; ++i) {
      y[i] = i == 0 ? transpose(y[i], {2, 0, 1, 3}) : swapped(y[i]);
    }
    return y;
  }
};

}  // namespace

Table recurrent_table() {
  return {
      define<Layer>("RNN", {3, 6}),
      define<Layer>("GRU", {3, 6}),
      define<Layer>("LSTM", {3, 8}),
      define<Recurrence>("skerry.Recurrence", {1, 8}),
  };
}

}  // namespace skerry::ops
