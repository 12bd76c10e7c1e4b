#include <cfloat>
#include <numeric>

#include "backends/gpu/number_cases.h"

namespace skerry::gpu {
namespace {

/// Decibels would hide the small results among the large. So each element must lie within `units`
/// in the last place, or within `slack`, of what the CPU gives. A GPU may flush subnormal results.
void expect_each_close(TwinCase& c, Var y, double units, double slack = 0) {
  const Engine engine(c.model({y}), {.threads = 1, .device = test_backend()});
  for (const StepProfile& step : engine.profile(c.inputs()).steps)
    EXPECT_TRUE(!step.device.empty() || step.op.ends_with("load")) << step.op << " falls back";
  const std::vector<double> actual = to_doubles(engine.run(c.inputs())[0]);
  const std::vector<double> expected = to_doubles(c.reference({y})[0]);
  const std::vector<double> first = to_doubles(c.inputs().front());
  const std::vector<double> last = to_doubles(c.inputs().back());
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    const double error = std::abs(actual[i] - expected[i]);
    ASSERT_TRUE(std::isfinite(error) &&
                error <= units * FLT_EPSILON * std::abs(expected[i]) + slack + FLT_MIN)
        << format("{:.9g} and {:.9g} give {:.9g}, not {:.9g}",
                  first[i / (actual.size() / first.size())], last[i % last.size()], actual[i],
                  expected[i]);
  }
}

/// The most that a result moves where a driver flushes a subnormal step on the way to it.
constexpr double flushed = 0x1p-100;

struct FloatFunction {
  const char* name;
  double units;
  double slack = 0;
  Attributes attributes = {};
};

void check_functions(std::initializer_list<FloatFunction> functions) {
  for (const auto& [name, units, slack, attributes] : functions) {
    SCOPED_TRACE(name);
    TwinCase c;
    const Var x = c.input(Tensor::of({4000}, telling_floats(c, 4000)));
    expect_each_close(c, call(OpType(name), {x}, attributes), units, slack);
  }
}

TEST(GpuElementwise, FunctionsAreRightOverTheWholeRange) {
  check_functions({{"Neg", 0},   {"Abs", 0},   {"Sign", 0},  {"Ceil", 0},       {"Floor", 0},
                   {"Round", 0}, {"Sqrt", 0},  {"Exp", 3},   {"Reciprocal", 0}, {"Expm1", 3},
                   {"Log", 3},   {"Log1p", 3}, {"Sin", 3},   {"Cos", 3},        {"Tan", 4},
                   {"Asin", 4},  {"Acos", 4},  {"Atan", 4},  {"Sinh", 4},       {"Cosh", 4},
                   {"Asinh", 4}, {"Acosh", 4}, {"Atanh", 4}, {"IsNaN", 0},      {"IsInf", 0}});
}

TEST(GpuElementwise, ActivationsAreRightOverTheWholeRange) {
  check_functions({{"Relu", 0},
                   {"LeakyRelu", 0},
                   {"HardSigmoid", 1, 1e-7},
                   {"HardSwish", 2, 2e-7},
                   {"Sigmoid", 8, 1e-8},
                   {"Swish", 8, 1e-7, {{"alpha", 1.5F}}},
                   {"Tanh", 6},
                   {"Erf", 8},
                   {"Gelu", 8, 2e-7},
                   {"Gelu", 8, 2e-7, {{"approximate", "tanh"}}},
                   {"Elu", 4, 3e-7},
                   {"Selu", 4, 5e-7},
                   {"Softplus", 6},
                   {"Mish", 12, flushed},
                   {"Softsign", 0},
                   {"ThresholdedRelu", 0},
                   {"Shrink", 0}});
}

TEST(GpuElementwise, PairsOfFloatsAreRightOverTheWholeRange) {
  const FloatFunction functions[] = {
      {"Add", 0},   {"Sub", 0},         {"Mul", 0},
      {"Div", 0},   {"Max", 0},         {"Min", 0},
      {"PRelu", 0}, {"Pow", 6},         {"Mod", 0, flushed},
      {"Equal", 0}, {"Greater", 0},     {"GreaterOrEqual", 0},
      {"Less", 0},  {"LessOrEqual", 0}, {"Mod", 0, 0, {{"fmod", 1}}}};
  for (const auto& [name, units, slack, attributes] : functions) {
    SCOPED_TRACE(name);
    TwinCase c;
    const Var a = c.input(Tensor::of({200, 1}, telling_floats(c, 200)));
    const Var b = c.input(Tensor::of({200}, telling_floats(c, 200)));
    const Var left =
        name == std::string("PRelu") ? call(Op::Expand, {a, c.builder.ints({1, 200})}) : a;
    expect_each_close(c, call(OpType(name), {left, b}, attributes), units, slack);
  }
}

TEST(GpuElementwise, NodesRunAloneWithoutTheOptimizer) {
  TwinCase c;
  c.optimizes = false;
  const Var x = spoiled_input(c, {3, 10});
  const Var y = c.input({10});
  const Var low = c.input(c.sample({}, DType::f32, -0.5, 0));
  const Var high = c.input(c.sample({1}, DType::f32, 0, 0.5));
  const Var is_less = call(Op::Less, {x, y});
  const Var is_positive = call(Op::Greater, {y, low});
  c.agrees({call(Op::Sigmoid, {x}), call(Op::Floor, {x}), x / y, call(Op::Pow, {x, y}),
            call(Op::Pow, {x, c.builder.scalar(3, DType::i64)}), call(Op::Clip, {x, low, high}),
            call(Op::Clip, {x, Var(), high}), call(Op::Clip, {x, high, low}),
            call(Op::Where, {is_less, x, y}), call(Op::Not, {is_less}),
            call(Op::And, {is_less, is_positive}), call(Op::Or, {is_less, is_positive}),
            call(Op::Xor, {is_less, is_positive}), call(Op::Equal, {is_less, is_positive})},
           120);
}

TEST(GpuElementwise, ExpressionsBroadcastOnRandomShapes) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    Shape shape(c.between(0, 5));
    for (Index& size : shape) size = c.between(0, 2) == 0 ? 4 * c.between(1, 2) : c.between(1, 7);
    if (seed % 8 == 7) shape.push_back(0);
    const auto operand = [&](DType dtype) {
      Shape own(shape.begin() + c.between(0, shape.size() / 2), shape.end());
      for (Index& size : own) size = c.between(0, 2) == 0 ? 1 : size;
      const bool is_open = seed % 3 == 0 && !own.empty();
      return c.input(c.sample(own, dtype, dtype == DType::f32 ? -1 : 0),
                     is_open ? Ints{0} : Ints{});
    };
    const Var x = element_count(shape) > 0 ? spoiled_input(c, shape) : c.input(shape);
    const Var a = operand(DType::f32);
    const Var mask =
        call(seed % 2 == 0 ? Op::Xor : Op::And, {operand(DType::boolean), call(Op::Less, {x, a})});
    const Var sum = x * a + operand(DType::f32);
    c.agrees({call(Op::Where, {mask, sum, x / (a + 2)}) + cast(mask, DType::f32)}, exactly);
  }
}

/// A column and a row, so that each number meets each.
std::pair<Var, Var> integer_pairs(TwinCase& c, DType dtype, bool divides) {
  Ints values = telling_integers(c, dtype);
  const Var a = c.input(wrapped({std::ssize(values), 1}, values, dtype));
  if (divides) std::erase_if(values, [](Index value) { return value % 256 == 0; });
  return {a, c.input(wrapped({std::ssize(values)}, values, dtype))};
}

TEST(GpuElementwise, IntegersWrapAroundAsOnTheCpu) {
  for (const DType dtype : every_integer) {
    SCOPED_TRACE(name_of(dtype));
    TwinCase c;
    const auto [a, b] = integer_pairs(c, dtype, false);
    Vars outputs;
    for (const char* name : {"Add", "Sub", "Mul", "Max", "Min", "Less", "Equal", "BitwiseXor"})
      outputs.push_back(call(OpType(name), {a, b}));
    for (const char* direction : {"LEFT", "RIGHT"})
      outputs.push_back(call(Op::BitShift, {a, b}, {{"direction", direction}}));
    for (const Op op : {Op::Neg, Op::Abs, Op::Sign, Op::Relu}) outputs.push_back(call(op, {b}));
    if (dtype == DType::i32 || dtype == DType::u64) {
      for (const char* name :
           {"Greater", "GreaterOrEqual", "LessOrEqual", "BitwiseAnd", "BitwiseOr"})
        outputs.push_back(call(OpType(name), {a, b}));
      outputs.insert(outputs.end(),
                     {call(OpType("BitwiseNot"), {b}), call(Op::PRelu, {a + b, b}),
                      call(Op::Clip, {b, scalar_like(b, 2), whole_numbers(c, {}, dtype, 9, 40)})});
    }
    if (dtype == DType::i32 || dtype == DType::i64) outputs.push_back(call(Op::Pow, {a, b}));
    c.agrees(outputs);
  }
}

TEST(GpuElementwise, IntegersDivideAsOnTheCpu) {
  for (const DType dtype : every_integer) {
    SCOPED_TRACE(name_of(dtype));
    TwinCase c;
    const auto [a, b] = integer_pairs(c, dtype, true);
    c.agrees({a / b, call(OpType("Mod"), {a, b}), call(OpType("Mod"), {a, b}, {{"fmod", 1}})});
  }
}

TEST(GpuElementwise, AnIntegerDivisionByZeroIsAnError) {
  for (const char* name : {"Div", "Mod"}) {
    TwinCase c;
    const auto [a, b] = integer_pairs(c, DType::i32, false);
    expect_fault(c, call(OpType(name), {a, b}), "zero");
  }
}

TEST(GpuElementwise, SelectsElementsOfEveryWidth) {
  TwinCase c;
  const Var mask = whole_numbers(c, {5, 1, 7}, DType::boolean, 0, 1, {0});
  Vars outputs;
  for (const DType dtype : {DType::boolean, DType::i8, DType::f16, DType::u32, DType::i64}) {
    outputs.push_back(call(Op::Where, {mask, whole_numbers(c, {3, 7}, dtype, 0, 99),
                                       whole_numbers(c, {}, dtype, 0, 0)}));
  }
  c.agrees(outputs, exactly);
}

TEST(GpuCast, RoundsAndSaturatesFloats) {
  TwinCase c;
  std::vector<float> values = telling_floats(c, 3000);
  // Ties of float16 and bfloat16, the end of float16's range, and its subnormal numbers.
  values.insert(values.end(), {0x1.002p0F, 0x1.006p0F, 0x1.01p0F, 0x1.03p0F, 65519.0F, 65520.0F,
                               0x1p-25F, 0x1.8p-24F, 0x1.ffcp-15F, -3e-6F});
  const Var x = c.input(Tensor::of({std::ssize(values)}, values));
  Vars outputs = {cast(x, DType::boolean), cast(x, DType::f16), cast(x, DType::bf16)};
  for (const DType dtype : every_integer) outputs.push_back(cast(x, dtype));
  c.agrees(outputs, exactly);
}

TEST(GpuCast, ReadsEveryHalf) {
  for (const DType half : {DType::f16, DType::bf16}) {
    TwinCase c;
    Ints all(1 << 16);
    std::iota(all.begin(), all.end(), 0);
    const Var bits = c.input(wrapped({1 << 16}, all, DType::u16));
    const Var x = call(OpType("BitCast"), {bits}, {{"to", static_cast<Index>(half)}});
    c.agrees({cast(x, DType::f32), cast(x, half == DType::f16 ? DType::bf16 : DType::f16),
              cast(x, DType::i32), cast(x, DType::boolean)},
             exactly);
  }
}

TEST(GpuCast, ConvertsIntegersAndBools) {
  for (int k = 0; const DType from : every_integer) {
    SCOPED_TRACE(name_of(from));
    TwinCase c;
    const Var x = integer_pairs(c, from, false).second;
    c.agrees({cast(x, DType::f32), cast(x, ++k % 3 == 0 ? DType::f16 : DType::bf16),
              cast(x, DType::boolean), cast(x, every_integer[(k + 2) % 8]),
              cast(x, every_integer[(k + 5) % 8])},
             exactly);
  }
  TwinCase c;
  const Var mask = whole_numbers(c, {37}, DType::boolean, 0, 1);
  const Var bytes = whole_numbers(c, {37}, DType::u8, 0, 1);
  c.agrees({cast(mask, DType::f32), cast(mask, DType::f16), cast(mask, DType::i64),
            call(OpType("BitCast"), {bytes}, {{"to", static_cast<Index>(DType::boolean)}})},
           exactly);
}

}  // namespace
}  // namespace skerry::gpu
