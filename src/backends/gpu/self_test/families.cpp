// The self-test's graphs. Each kernel costs a compilation, so a family has only a few. Their sizes
// fill no tile and no block exactly, and most need several blocks.

#include "backends/gpu/self_test/families.h"

#include <limits>

#include "core/ops/lowered/conv.h"

namespace skerry::gpu {
namespace {

Vars expressions(SampleGraph& g) {
  Tensor x = g.sample({5, 67}, DType::f32, -4, 4);
  x.values<float>()[1] = -std::numeric_limits<float>::infinity();
  x.values<float>()[2] = std::numeric_limits<float>::quiet_NaN();
  const Var y = g.input(x) + g.input({67});
  const Var counts = g.input(g.sample({300}, DType::i64, -1e12, 1e12));
  const Var one = g.builder.scalar(1, DType::f32);
  return {call(Op::Tanh, {y}) * call(Op::Erf, {y}) + one / (call(Op::Exp, {y}) + one),
          counts * 3 - counts / 7};
}

Vars products(SampleGraph& g) {
  const Var layer =
      call(Op::Conv, {g.input({2, 12, 9, 7}), g.weights({40, 12, 3, 3}), g.weights({40})},
           {{"pads", Ints{1, 1, 1, 1}}});
  return {call(Op::Relu, {layer}),
          call(Op::MatMul, {g.input({35, 1100}, {0}), g.input({1100, 36})})};
}

Vars attention(SampleGraph& g) {
  const Var keys = transpose(g.input({1, 2, 45, 16}), {0, 1, 3, 2});
  const Var scores = call(Op::MatMul, {g.input({1, 2, 19, 16}), keys}) + g.input({19, 45});
  return {call(Op::MatMul, {call(Op::Softmax, {scores}, {{"axis", -1}}), g.input({1, 2, 45, 16})})};
}

Vars reductions(SampleGraph& g) {
  const Var x = g.input({37, 530});
  return {reduce(Op::ReduceSum, x, {0}), call(Op::ArgMax, {x}, {{"axis", 1}})};
}

Vars normalization(SampleGraph& g) {
  const Var x = g.input({9, 300});
  return {call(Op::LayerNormalization, {x, g.weights({300}), g.weights({300})}),
          call(Op::Softmax, {x}, {{"axis", -1}})};
}

Vars moves(SampleGraph& g) {
  const Var bytes = g.input(g.sample({7, 45}, DType::u8, 0, 255));
  const Var rows = g.input(g.sample({11}, DType::i64, -7, 6));
  return {transpose(g.input({3, 37, 70}), {0, 2, 1}), call(Op::Gather, {bytes, rows})};
}

Vars windows(SampleGraph& g) {
  const Var layer =
      call(Op::Conv, {g.input({1, 12, 11, 13}), g.weights({12, 1, 3, 3})}, {{"group", 12}});
  return {call(Op::MaxPool, {layer}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}})};
}

Vars resizing(SampleGraph& g) {
  return {call(Op::Resize, {g.input({1, 3, 7, 9}), Var(), Var(), g.builder.ints({1, 3, 12, 20})},
               {{"mode", "linear"}})};
}

Vars recurrent_layers(SampleGraph& g) {
  return {call(Op::LSTM, {g.input({3, 2, 8}), g.weights({1, 48, 8}), g.weights({1, 48, 12})},
               {{"hidden_size", 12}})};
}

Vars packed_weights(SampleGraph& g) {
  const Var codes = g.builder.constant(g.sample({20, 4, 16}, DType::u8, 0, 255));
  return {call(Op::MatMulNBits, {g.input({1, 128}), codes, g.weights({20, 4})},
               {{"K", 128}, {"N", 20}, {"bits", 4}, {"block_size", 32}})};
}

Vars integer_layers(SampleGraph& g) {
  const Var weights = g.builder.constant(g.sample({72, 20}, DType::i8, -127, 127));
  return {call(Op::MatMulInteger, {g.input(g.sample({19, 72}, DType::u8, 0, 255)), weights})};
}

Vars gradients(SampleGraph& g) {
  const auto geometry = ops::ConvGeometry::of({}, Shape{20, 8, 3, 3});
  return {
      ops::emit(ops::FilterGradient{geometry}, {g.input({3, 9, 8, 8}), g.input({3, 7, 6, 20})})};
}

constexpr KernelFamily families[] = {
    {"expressions", expressions},
    {"products", products, true},
    {"attention", attention, true},
    {"reductions", reductions},
    {"normalization", normalization},
    {"moves", moves},
    {"windows", windows},
    {"resizing", resizing},
    {"recurrent layers", recurrent_layers},
    {"packed weights", packed_weights},
    {"integer layers", integer_layers},
    {"gradients", gradients, true},
};

}  // namespace

std::span<const KernelFamily> kernel_families() { return families; }

}  // namespace skerry::gpu
