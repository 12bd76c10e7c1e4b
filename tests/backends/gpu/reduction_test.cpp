#include "backends/gpu/number_cases.h"
#include "core/ops/common/gradients.h"
#include "core/ops/lowered.h"

namespace skerry::gpu {
namespace {

constexpr Op every_reduction[] = {Op::ReduceSum, Op::ReduceMax, Op::ReduceMean, Op::ReduceMin,
                                  Op::ReduceProd};

struct ReducedAxes {
  Shape shape;
  Ints axes;
};

TEST(GpuReduce, AgreesOnEveryPatternOfAxes) {
  for (unsigned pattern = 1; pattern < 32; ++pattern) {
    SCOPED_TRACE(pattern);
    TwinCase c(pattern);
    Shape shape(5);
    Ints axes;
    for (Index axis = 0; axis < 5; ++axis) {
      shape[axis] = axis == 4 && c.between(0, 1) == 0 ? 4 * c.between(1, 3) : c.between(1, 7);
      if (pattern >> axis & 1) axes.push_back(axis);
    }
    const Op op = every_reduction[pattern % 5];
    const Var x = axes.size() < 3 && pattern % 2 == 0
                      ? spoiled_input(c, shape)
                      : c.input(c.sample(shape, DType::f32, op == Op::ReduceProd ? 0.9 : -1, 1.1),
                                pattern % 3 == 0 ? Ints{0, 2} : Ints{});
    c.agrees({reduce(op, x, axes, pattern % 4 < 2)}, 110);
  }
}

TEST(GpuReduce, SplitsLongSums) {
  const ReducedAxes cases[] = {{{1'000'000}, {0}},    {{3, 70'001}, {1}},
                               {{50'001, 3}, {0}},    {{9'000, 16}, {0}},
                               {{700, 5, 9}, {0, 2}}, {{40, 3, 3'000}, {0, 2}},
                               {{2, 9'000, 2}, {1}},  {{3'000, 2, 4}, {0, 2}}};
  for (int k = 0; const auto& [shape, axes] : cases) {
    SCOPED_TRACE(k);
    TwinCase c;
    const Var x = c.input(c.sample(shape, DType::f32, 0, 1), k % 2 == 1 ? Ints{0} : Ints{});
    c.agrees({reduce(k % 2 == 0 ? Op::ReduceMean : Op::ReduceSum, x, axes)}, 130);
    if (k++ % 3 == 1) c.agrees({reduce(Op::ReduceMax, x, axes)}, exactly);
  }
}

TEST(GpuReduce, ALongSumKeepsNanAndInfinity) {
  TwinCase c;
  Tensor x = c.sample({4, 200'000});
  const std::span values = x.values<float>();
  values[7] = values[399'999] = INFINITY;
  values[200'000] = -INFINITY;
  values[500'000] = NAN;
  const Var input = c.input(x);
  c.agrees({reduce(Op::ReduceSum, input, {1}), reduce(Op::ReduceMin, input, {1})});
}

TEST(GpuReduce, NothingGivesTheIdentity) {
  TwinCase c;
  const Var x = c.input({3, 0, 4}, {1});
  const Var whole = whole_numbers(c, {3, 0}, DType::i32);
  Vars outputs = {reduce(Op::ReduceSum, x, {2})};
  for (const Op op : every_reduction)
    outputs.insert(outputs.end(), {reduce(op, x, {1}), reduce(op, whole, {1})});
  c.agrees(outputs, exactly);
}

TEST(GpuReduce, TakesIntegersAndBools) {
  for (int k = 0; const DType dtype : every_integer) {
    SCOPED_TRACE(name_of(dtype));
    TwinCase c;
    const Var x = c.input(wrapped({8, 4}, telling_integers(c, dtype), dtype));
    const Var many = whole_numbers(c, {2, 30'000}, dtype);
    const auto next = [&] { return every_reduction[k++ % 5]; };
    c.agrees({reduce(next(), x, {0}), reduce(next(), x, {1}), reduce(next(), many, {1})});
  }
  TwinCase c;
  const Var mask = whole_numbers(c, {40, 3}, DType::boolean, 0, 1);
  c.agrees({reduce(Op::ReduceMax, mask, {1}), reduce(Op::ReduceMin, mask, {1})});
}

TEST(GpuReduce, ReducesExpressions) {
  TwinCase c;
  const Var x = c.input({6, 5, 8}, {0});
  const Var mask = whole_numbers(c, {5, 1}, DType::boolean, 0, 1);
  c.agrees({reduce(Op::ReduceL1, x, {1}, false), reduce(Op::ReduceL2, x, {0, 2}),
            reduce(OpType("ReduceLogSumExp"), x, {2}, false),
            reduce(Op::ReduceSum, call(Op::Where, {mask, x * c.input(Shape{8}), c.input(Shape{})}),
                   {0, 1}),
            reduce(Op::ReduceMax, c.input({9, 1}) * c.input({70}), {1}, false),
            call(Op::GlobalAveragePool, {c.input({2, 12, 7, 7})})},
           115);
}

TEST(GpuReduce, SumsAGradientToItsShape) {
  TwinCase c;
  const Var g = c.input({4, 5, 6}, {0});
  const auto summed = [&](const Ints& shape) {
    return ops::emit(ops::SumTo{}, {g, c.builder.ints(shape)});
  };
  c.agrees({summed({5, 1}), summed({6}), summed({})}, 115);
}

/// Few different values, so that there are ties. Floats also have NaN, infinity and both zeros.
Var tied_input(TwinCase& c, const Shape& shape, DType dtype) {
  const Index count = element_count(shape);
  if (dtype != DType::f32) {
    const Ints pool = telling_integers(c, dtype);
    Ints values(count);
    for (Index& value : values) value = pool[c.between(0, pool.size() - 1)];
    return c.input(wrapped(shape, values, dtype));
  }
  const std::vector<float> pool = telling_floats(c, std::max<Index>(count / 40, 40));
  std::vector<float> values(count);
  for (float& value : values) value = pool[c.between(0, pool.size() - 1)];
  return c.input(Tensor::of(shape, values), {0});
}

TEST(GpuSearch, FindsTheFirstOrLastExtreme) {
  const ReducedAxes cases[] = {
      {{70, 9}, {1}}, {{6, 11, 8}, {1}}, {{2, 40'000}, {1}}, {{900, 3}, {0}}};
  for (int k = 0; const DType dtype : {DType::f32, DType::f32, DType::f32, DType::f32, DType::i8,
                                       DType::u32, DType::i64, DType::u64, DType::i32}) {
    SCOPED_TRACE(k);
    TwinCase c(k);
    const auto& [shape, axes] = cases[k % 4];
    const Var x = tied_input(c, shape, dtype);
    const auto search = [&](const char* name, Index last) {
      return call(OpType(name), {x},
                  {{"axis", axes[0]}, {"select_last_index", last}, {"keepdims", last}});
    };
    c.agrees({search("ArgMax", k % 2), search("ArgMin", 1 - k % 2)});
    ++k;
  }
  TwinCase c;
  c.agrees({call(Op::ArgMax, {c.input({3, 1})}, {{"axis", 1}}),
            call(Op::ArgMax, {c.input({0, 5})}, {{"axis", 1}}),
            call(Op::Hardmax, {c.input({4, 6})})});
}

TEST(GpuSearch, KeepsTheBestInOrder) {
  const struct {
    Shape shape;
    Index axis;
    Index k;
    DType dtype = DType::f32;
  } cases[] = {{{5, 1}, 1, 1},
               {{9, 16}, 1, 16},
               {{3, 17, 5}, 1, 4},
               {{2, 5'000}, 1, 300},
               {{300, 2}, 0, 300},
               {{4, 257}, 1, 1, DType::i32},
               {{4, 9}, 1, 0},
               {{3, 40}, 1, 20, DType::u8},
               {{0, 40}, 1, 3},
               {{3, 40}, 1, 7, DType::i16},
               {{300, 2}, 0, 30, DType::u32}};
  for (int n = 0; const auto& [shape, axis, k, dtype] : cases) {
    SCOPED_TRACE(n);
    TwinCase c(n);
    c.agrees(c.builder.add(Op::TopK, {tied_input(c, shape, dtype), c.builder.ints({k})},
                           {{"axis", axis}, {"largest", n++ % 3 != 2 ? 1 : 0}}, 2),
             exactly);
  }
}

TEST(GpuScan, AccumulatesAlongEachAxis) {
  const ReducedAxes cases[] = {{{7, 3}, {1}},     {{5, 70}, {1}},   {{3, 41, 6}, {1}},
                               {{9, 2'000}, {0}}, {{100'003}, {0}}, {{2, 0}, {1}},
                               {{300, 5}, {0}},   {{3, 1'000}, {1}}};
  for (int k = 0; const auto& [shape, axes] : cases) {
    SCOPED_TRACE(k);
    TwinCase c(k);
    const Attributes how = {{"exclusive", k / 2 % 2}, {"reverse", k % 2}};
    const Var axis = c.builder.scalar(axes[0], DType::i64);
    const Var x = k % 3 == 1 && k < 4 ? spoiled_input(c, shape) : c.input(shape, {0});
    const Var whole = whole_numbers(c, shape, every_integer[k++]);
    c.agrees({call(Op::CumSum, {x, axis}, how), call(Op::CumSum, {whole, axis}, how)}, 120);
  }
}

TEST(GpuScan, MultipliesAndSumsExponentials) {
  TwinCase c;
  const Var axis = c.builder.scalar(1, DType::i64);
  const Var factors = c.input(c.sample({3, 90}, DType::f32, 0.5, 1.6));
  c.agrees({call(OpType("CumProd"), {factors, axis}, {{"exclusive", 1}}),
            call(OpType("CumProd"), {whole_numbers(c, {3, 90}, DType::i32, 1, 9), axis}),
            call(OpType("LogCumSumExp"), {spoiled_input(c, {6, 50}) * 100}, {{"axis", 1}})},
           110);
}

}  // namespace
}  // namespace skerry::gpu
