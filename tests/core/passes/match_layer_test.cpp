#include "core/passes/quantized/match_layer.h"

#include <gtest/gtest.h>

#include "core/graph/builder.h"

namespace skerry::passes {
namespace {

/// A product of [2, 4] by [4, 3], to which a test adds the nodes that follow.
struct MatchLayer : testing::Test {
  Var floats(Shape shape, const Floats& values) {
    return b.constant(Tensor::of(std::move(shape), values));
  }

  Var weights(const Floats& scales, int axis) {
    return call(
        Op::DequantizeLinear,
        {b.constant(Tensor::zeros(DType::i8, {4, 3})), floats({std::ssize(scales)}, scales)},
        {{"axis", axis}});
  }

  Var product() {
    const Var y = call(Op::MatMul, {x, weights({1, 2, 4}, -1)});
    graph.values[y.id].type = {DType::f32, Dims{2, 3}};
    return y;
  }

  Var quantized(Var y) {
    return call(Op::QuantizeLinear, {y, b.scalar(0.5, DType::f32), b.scalar(-3, DType::i8)});
  }

  MatchedEpilogue epilogue_of(Var y, const ValueIds& outputs, Op refused = Op::other) {
    graph.outputs = outputs;
    return match_epilogue(graph, Wiring(graph), y.id, 3,
                          [&](const Node& node) { return node.op != refused; });
  }

  Graph graph;
  Builder b{graph};
  Var x = b.input("x", {DType::f32, Dims{2, 4}});
};

TEST_F(MatchLayer, FindsTheBiasTheClampsAndTheQuantization) {
  const Var y = product();
  const Var bias = floats({3}, {1, 2, 3});
  const Var clipped =
      call(Op::Clip, {call(Op::Relu, {bias + y}), floats({}, {-1}), floats({}, {6})});
  const Var result = quantized(clipped);
  const MatchedEpilogue found = epilogue_of(y, {result.id});
  EXPECT_EQ(found.nodes.size(), 3);
  EXPECT_EQ(found.bias, bias.id);
  EXPECT_EQ(found.clamp.low, 0);
  EXPECT_EQ(found.clamp.high, 6);
  EXPECT_EQ(found.result.id, result.id);
  EXPECT_EQ(found.result.quant, (QuantParams{DType::i8, {0.5F}, {-3}}));
}

TEST_F(MatchLayer, StopsAtAValueWithAnotherUseOrANodeThatIsRefused) {
  const Var y = product();
  const Var relu = call(Op::Relu, {y});
  const Var result = quantized(relu);
  EXPECT_EQ(epilogue_of(y, {result.id, relu.id}).result.id, relu.id);
  EXPECT_EQ(epilogue_of(y, {result.id}, Op::Relu).result.id, y.id);
  EXPECT_FALSE(epilogue_of(y, {result.id}, Op::QuantizeLinear).result.quant.is_quantized());
}

TEST_F(MatchLayer, TakesOnlyARowThatComesFirstAsABias) {
  const Var first = product();
  const Var by_row = first + floats({2, 1}, {1, 2});
  EXPECT_TRUE(epilogue_of(first, {by_row.id}).nodes.empty());

  const Var second = product();
  const Var late = call(Op::Relu, {second}) + floats({3}, {1, 2, 3});
  EXPECT_EQ(epilogue_of(second, {late.id}).bias, no_value);
}

TEST_F(MatchLayer, TakesWeightsOnlyWithAScaleForEachOutputChannel) {
  const auto match = [&](Var w) {
    call(Op::MatMul, {x, w});
    return match_weights(graph, graph.nodes.back(), Wiring(graph).producer(w.id));
  };
  const auto by_column = match(weights({1, 2, 4}, -1));
  ASSERT_TRUE(by_column.has_value());
  EXPECT_EQ(by_column->quant, (QuantParams{DType::i8, {1, 2, 4}, {0}, 1}));
  EXPECT_FALSE(match(weights({1, 2, 4, 8}, 0)).has_value());
}

TEST(QuantParams, RoundsToEvenSaturatesAndSpansAllChannels) {
  const QuantParams bytes = {DType::u8, {0.5F}, {10}};
  EXPECT_EQ(bytes.quantize(1.25), 12);
  EXPECT_EQ(bytes.quantize(-100), 0);
  EXPECT_EQ(bytes.quantize(1000), 255);
  EXPECT_EQ(bytes.dequantize(14), 2);
  EXPECT_EQ((QuantParams{DType::i4, {1, 2}, {0, -8}}.real_range()), std::pair(-8.0, 30.0));
}

}  // namespace
}  // namespace skerry::passes
