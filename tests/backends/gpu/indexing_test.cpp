#include "backends/gpu/move_cases.h"

namespace skerry::gpu {
namespace {

Var scattered_rows(Var table, Var rows, Var updates, const char* reduction) {
  return call(Op::ScatterND, {table, rows, updates}, {{"reduction", reduction}});
}

TEST(GpuIndexing, GathersElementsAndTuples) {
  for (const DType dtype : every_width) {
    TwinCase c;
    const Var x = whole_numbers(c, {4, 5, 6, 8}, dtype, 0, 100, {0});
    const DType index = dtype == DType::u8 ? DType::i32 : DType::i64;
    c.agrees(
        {call(Op::GatherElements, {x, whole_numbers(c, {3, 9, 6, 5}, index, -5, 4)}, {{"axis", 1}}),
         call(Op::GatherND, {x, whole_numbers(c, {7, 3, 2}, DType::i64, -4, 3)}),
         call(Op::GatherND, {x, whole_numbers(c, {4, 2, 3}, DType::i64, -5, 4)},
              {{"batch_dims", 1}})},
        exactly);
  }
}

TEST(GpuIndexing, AnErrorNamesTheAxisOfATuple) {
  TwinCase c;
  const Var x = c.input({3, 5, 4});
  const Var tuples = listed_input(c, {2, 2}, {2, 4, 1, -7});
  const std::string text = "the index -7 is out of range for an axis of size 5";
  expect_fault(c, call(Op::GatherND, {x, tuples}), text);
  expect_fault(c, scattered_rows(x, tuples, c.input({2, 4}), "add"), text);
  expect_fault(c,
               call(Op::ScatterElements, {x, listed_input(c, {1, 1, 1}, {3}), c.input({1, 1, 1})}),
               "the index 3 is out of range for an axis of size 3");
}

// Until a target has a whole chunk of updates, they apply in the CPU's order and round alike.
TEST(GpuIndexing, ScattersRepeatedIndicesInOrder) {
  for (const char* reduction : {"none", "add", "mul", "max", "min", "mean"}) {
    SCOPED_TRACE(reduction);
    TwinCase c;
    const Var rows = whole_numbers(c, {90, 1}, DType::i64, -20, 19, {0});
    const Var y = scattered_rows(c.input({25, 8}), rows, spoiled_input(c, {90, 8}), reduction);
    const Var z =
        call(Op::ScatterElements,
             {c.input({6, 7}), whole_numbers(c, {5, 20}, DType::i32, -7, 6), c.input({5, 20})},
             {{"axis", 1}, {"reduction", reduction}});
    c.agrees({y, z}, reduction == std::string_view("mean") ? 120 : exactly);
  }
}

TEST(GpuIndexing, ScattersIntegers) {
  const std::pair<DType, const char*> cases[] = {{DType::i64, "add"},  {DType::i32, "min"},
                                                 {DType::i8, "mul"},   {DType::u8, "max"},
                                                 {DType::i16, "none"}, {DType::boolean, "add"}};
  for (const auto& [dtype, reduction] : cases) {
    TwinCase c;
    const double most = dtype == DType::boolean ? 0.55 : 100;
    const Var table = whole_numbers(c, {25, 4}, dtype, -most / 2, most);
    const Var updates = whole_numbers(c, {90, 4}, dtype, -most / 2, most);
    c.agrees(
        {scattered_rows(table, whole_numbers(c, {90, 1}, DType::i64, 0, 19), updates, reduction)});
  }
}

// The counts need no merge, one, and two. Half of all tokens are the same.
TEST(GpuIndexing, SumsTheGradientOfAnEmbedding) {
  for (const Index count : {0, 64, 129, 1024, 5000, 8192, 9001}) {
    SCOPED_TRACE(count);
    TwinCase c;
    Ints tokens(count);
    for (Index& token : tokens) token = c.between(0, 1) == 0 ? 3 : c.between(0, c.between(0, 299));
    const Var rows = c.input(Tensor::of({count, 1}, tokens), {0});
    const Var updates = c.input({count, 12}, {0});
    const Var zeros = call(Op::Expand, {c.input(Shape{}), c.builder.ints({300, 12})});
    c.agrees({scattered_rows(zeros, rows, updates, "add"),
              scattered_rows(c.input({300, 12}), rows, updates, "none")});
  }
}

TEST(GpuIndexing, Unpools) {
  const Attributes window = {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}};
  TwinCase c;
  const Var x = c.input({2, 3, 4, 5});
  c.agrees(
      {call(OpType("MaxUnpool"), {x, whole_numbers(c, {2, 3, 4, 5}, DType::i64, 0, 479)}, window)},
      exactly);
  expect_fault(c,
               call(OpType("MaxUnpool"), {x, listed_input(c, {2, 3, 4, 5}, Ints(120, -1))}, window),
               "the index -1 is out of range for 480 elements");
}

}  // namespace
}  // namespace skerry::gpu
