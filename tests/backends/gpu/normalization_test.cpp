#include "backends/gpu/number_cases.h"

namespace skerry::gpu {
namespace {

using testing::ElementsAre;

/// Rows that fit one thread, a subgroup and a block's registers, rows that are loaded again for
/// each step, and rows that take several launches.
const Shape row_shapes[] = {{5, 1},    {33, 3},    {9, 10},     {2, 7, 64},  {131, 197},
                            {3, 1000}, {2, 4'099}, {2, 40'000}, {1, 70'001}, {0, 8}};

TEST(GpuSoftmax, AgreesOnRowsOfEveryLength) {
  for (int k = 0; const Shape& shape : row_shapes) {
    SCOPED_TRACE(k);
    TwinCase c(k);
    const Var x = c.input(c.sample(shape, DType::f32, -9, 9), k % 2 == 1 ? Ints{0, 1} : Ints{});
    c.agrees({call(Op::Softmax, {x})}, 115);
    if (k++ % 3 != 0) c.agrees({call(Op::LogSoftmax, {x})}, 115);
  }
}

TEST(GpuSoftmax, AgreesAlongOtherAxes) {
  for (const Shape& shape : {Shape{2, 16, 35}, {3, 5, 8}, {2, 100, 12}}) {
    TwinCase c;
    const Var x = c.input(c.sample(shape, DType::f32, -9, 9), {0});
    c.agrees({call(Op::Softmax, {x}, {{"axis", 1}}), call(Op::LogSoftmax, {x}, {{"axis", 1}})},
             115);
  }
}

TEST(GpuSoftmax, RowsThatAreNotFiniteAreAsOnTheCpu) {
  TwinCase c;
  const float inf = INFINITY;
  const std::vector<float> rows = {0,   1, -inf, -inf, -inf, -inf, 1,      inf,    2,
                                   NAN, 1, 2,    3e38, 0,    1e38, -1e30F, -1e30F, -1e30F};
  const Var x = c.input(Tensor::of({6, 3}, rows));
  c.agrees({call(Op::Softmax, {x}), call(Op::LogSoftmax, {x})}, 120);
}

TEST(GpuNormalization, LayersAgreeOnRowsOfEveryLength) {
  for (int k = 0; const Shape& shape : row_shapes) {
    SCOPED_TRACE(k);
    TwinCase c(k);
    // A mean far from 0 would ruin a variance that came from the sum of squares.
    const Var x = k == 4
                      ? spoiled_input(c, shape)
                      : c.input(c.sample(shape, DType::f32, 9, 11), k % 2 == 0 ? Ints{0} : Ints{});
    const Var scale = c.weights({shape.back()});
    const Var bias = k % 3 == 0 ? Var() : c.weights({shape.back()});
    c.agrees({call(Op::LayerNormalization, {x, scale, bias})}, 100);
    if (k++ % 2 == 1) c.agrees({call(Op::RMSNormalization, {x, scale})}, 115);
  }
}

TEST(GpuNormalization, GroupsAndInstancesAgree) {
  const std::pair<Shape, Index> cases[] = {{{2, 32, 9, 7}, 4},   {{3, 6, 11}, 2},
                                           {{1, 8, 5, 5}, 8},    {{1, 8, 150, 150}, 8},
                                           {{2, 16, 80, 80}, 1}, {{0, 8, 3, 3}, 2}};
  for (int k = 0; const auto& [shape, groups] : cases) {
    SCOPED_TRACE(k);
    TwinCase c(k);
    const Vars inputs = {c.input(shape, k % 2 == 1 ? Ints{0} : Ints{}), c.weights({shape[1]}),
                         c.weights({shape[1]})};
    Var y = groups == shape[1] ? call(Op::InstanceNormalization, inputs)
                               : call(Op::GroupNormalization, inputs, {{"num_groups", groups}});
    if (k++ % 2 == 0) y = call(Op::Swish, {y}) + inputs[0];
    c.agrees({y}, 110);
  }
}

TEST(GpuNormalization, TheOtherKindsAgree) {
  TwinCase c;
  const Var x = c.input({3, 8, 5, 4}, {0});
  const auto positive = [&] { return c.input(c.sample({8}, DType::f32, 0.5, 2)); };
  const Vars batch = {x, positive(), positive(), positive(), positive()};
  c.agrees(c.builder.add(Op::BatchNormalization, batch, {{"training_mode", 1}}, 3), 110);
  c.agrees(c.builder.add(Op::LayerNormalization, {x, c.weights({5, 4})}, {{"axis", 2}}, 3), 110);
  c.agrees({call(Op::BatchNormalization, batch), call(Op::MeanVarianceNormalization, {x}),
            call(Op::LpNormalization, {x}, {{"axis", 1}}), call(OpType("LRN"), {x}, {{"size", 3}})},
           110);
}

TEST(GpuFusedReductions, TakeAMaskedSoftmaxInOneLaunch) {
  TwinCase c;
  const Var mask = whole_numbers(c, {2, 1, 1, 20}, DType::boolean, 0, 1);
  const Var x = c.input({2, 3, 9, 20});
  const Var scores = call(Op::Where, {mask, x * 0.25, scalar_like(x, -INFINITY)});
  EXPECT_THAT(c.agrees({call(Op::Softmax, {scores}) * c.input({9, 1})}, 115),
              ElementsAre("fused reductions"));
}

TEST(GpuFusedReductions, AResidualIsASecondOutput) {
  for (const Index width : {48, 33, 20'000, 70'000}) {
    SCOPED_TRACE(width);
    TwinCase c;
    const Var sum = c.input({3, width}) + c.input({3, width}) + c.weights({width});
    const Var y = call(Op::LayerNormalization, {sum, c.weights({width}), c.weights({width})});
    EXPECT_THAT(c.agrees({y, sum}, 115), ElementsAre("fused reductions"));
  }
}

// Each step reads earlier ones at random, so that groups get several outputs, readers outside, and
// values of one element for each row.
TEST(GpuFusedReductions, AgreeOnRandomChains) {
  int fused = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Shape shape = {c.between(1, 5), c.between(2, 9), seed % 2 == 0 ? 8 : c.between(1, 70)};
    const Ints axes = std::array{Ints{2}, Ints{2}, Ints{1}, Ints{1, 2}, Ints{0, 2}}[seed % 5];
    Vars values = {c.input({shape[2]}), c.input({shape[1], 1}),
                   c.input(shape, seed % 3 == 0 ? Ints{0} : Ints{})};
    values.push_back(values[2] * values[0]);
    const auto earlier = [&] { return values[c.between(0, values.size() - 1)]; };
    for (int step = 0; step < 8; ++step) {
      const Var last = values.back();
      constexpr Op reductions[] = {Op::ReduceMean, Op::ReduceMax, Op::ReduceMin, Op::ReduceSum};
      switch (step % 3 == 0 ? 0 : c.between(1, 4)) {
        case 0:
          values.push_back(reduce(reductions[c.between(0, 3)], last + values[2], axes));
          break;
        case 1: values.push_back(last * earlier()); break;
        case 2: values.push_back(call(Op::Softmax, {last + values[3]})); break;
        default: values.push_back(call(Op::Tanh, {last * scalar_like(values[2], 0.1)}) - earlier());
      }
    }
    const Strings kernels = c.agrees({values.back(), values[c.between(3, 10)]}, 105);
    fused += std::ranges::count(kernels, "fused reductions") > 0;
  }
  EXPECT_GE(fused, 12);
}

}  // namespace
}  // namespace skerry::gpu
