#include <numeric>

#include "backends/gpu/move_cases.h"
#include "core/ops/lowered/layers.h"

namespace skerry::gpu {
namespace {

TEST(GpuMoves, TransposesRandomShapes) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    Shape shape;
    Ints perm;
    for (Index axis = 0, rank = c.between(2, 4); axis < rank; ++axis) {
      shape.push_back(c.between(0, 2) == 0 ? 4 * c.between(1, 4) : c.between(2, 120 / rank));
      perm.insert(perm.begin() + (axis == 1 ? 0 : c.between(0, axis)), axis);
    }
    const Var x =
        whole_numbers(c, shape, every_width[seed % 4], 0, 100, seed % 3 == 0 ? Ints{0, 1} : Ints{});
    c.agrees({transpose(x, perm)}, exactly);
  }
}

TEST(GpuMoves, TransposesThinMatrices) {
  TwinCase c;
  c.agrees({transpose(c.input({2, 3, 37, 41}), {0, 2, 3, 1}),
            transpose(c.input({2, 37, 41, 3}), {0, 3, 1, 2}),
            transpose(c.input({5, 64, 3, 3}), {0, 2, 3, 1}),
            transpose(whole_numbers(c, {1500, 2}, DType::i64), {1, 0}),
            transpose(spoiled_input(c, {130, 70}), {1, 0})},
           exactly);
}

TEST(GpuMoves, ReadsWithStrides) {
  for (const DType dtype : every_width) {
    TwinCase c;
    const Var x = whole_numbers(c, {3, 6, 24}, dtype, 0, 100, {0});
    const Var column = whole_numbers(c, {5, 1}, dtype);
    c.agrees(
        {slice(x, 2, 4, 16), slice(x, 2, 1, 9), slice(x, 2, -2, -100, -3), slice(x, 1, 5, 0, -2),
         slice(x, 1, 2, 2), call(Op::Tile, {x, c.builder.ints({1, 2, 2})}),
         call(Op::Expand, {column, c.builder.ints({2, 5, 8})})},
        exactly);
  }
}

TEST(GpuMoves, LargeCopiesPickSeveralTimesInEachThread) {
  TwinCase c;
  const Var x = c.input({701, 404});
  c.agrees({slice(x, 1, 4, 404), slice(x, 1, 3, 102)}, exactly);
}

TEST(GpuMoves, ReadsAViewThatStartsBetweenQuads) {
  TwinCase c;
  const Var x = reshape(slice(c.input({97}), 0, 1, 97), {4, 3, 8});
  c.agrees({transpose(x, {1, 0, 2}), concat({x, x}, 1)}, exactly);
}

TEST(GpuMoves, JoinsAndSplitsAlongEachAxis) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Index axis = seed % 3;
    const DType dtype = seed < 3 ? DType::f32 : every_width[seed - 2];
    Shape shape = {2, 3, 4};
    Vars parts;
    Ints sizes;
    for (int i = 0; i < (seed == 1 ? 11 : 3); ++i) {
      sizes.push_back(shape[axis] = c.between(i == 1 ? 0 : 1, i == 1 ? 0 : 5));
      parts.push_back(whole_numbers(c, shape, dtype, 0, 100, seed % 2 == 0 ? Ints{axis} : Ints{}));
    }
    shape[axis] = std::accumulate(sizes.begin(), sizes.end(), Index{0});
    Vars outputs = c.builder.add(Op::Split, {whole_numbers(c, shape, dtype), c.builder.ints(sizes)},
                                 {{"axis", axis}}, static_cast<int>(sizes.size()));
    outputs.push_back(concat(parts, axis));
    c.agrees(outputs, exactly);
  }
}

TEST(GpuMoves, WritesPartsOfAConcatInPlace) {
  for (const Index width : {8, 7}) {
    TwinCase c;
    const Var pads = c.builder.ints({0, 4, 0, 0});
    c.agrees({concat({transpose(c.input({40, 30}), {1, 0}), c.input({30, width}),
                      slice(c.input({30, 16}), 1, 4, 12), call(Op::Pad, {c.input({30, 4}), pads})},
                     1)},
             exactly);
  }
}

TEST(GpuMoves, PadsInEveryMode) {
  unsigned seed = 0;
  for (const char* mode : {"constant", "reflect", "edge", "wrap"}) {
    for (int i = 0; i < 3; ++i) {
      SCOPED_TRACE(seed);
      TwinCase c(++seed);
      const DType dtype = i == 0 ? DType::f32 : every_width[seed % 4];
      Ints pads(8);
      for (const int at : {0, 2, 3, 4, 6, 7})
        pads[at] = i == 0 && at % 4 == 3 ? 0 : c.between(-1, 7);
      const Var x = whole_numbers(c, {3, 2, 4, 8}, dtype, 0, 100, i == 1 ? Ints{0, 2} : Ints{});
      const Var fill = i == 2 ? Var() : whole_numbers(c, {}, dtype);
      c.agrees({call(Op::Pad, {x, c.builder.ints(pads), fill}, {{"mode", mode}})}, exactly);
    }
  }
  TwinCase c;
  c.agrees({call(Op::Pad, {c.input({2, 0}, {1}), c.builder.ints({0, 1, 1, 2})}),
            call(Op::Pad, {c.input({3, 16}), c.builder.ints({1, -4, 0, 8})})},
           exactly);
}

TEST(GpuMoves, GathersAlongEachAxis) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    TwinCase c(seed);
    const Shape shape = {5, 7, 12};
    const Index axis = seed % 3;
    const Var x = whole_numbers(c, shape, seed < 3 ? DType::f32 : every_width[seed - 2]);
    const DType index = seed % 2 == 0 ? DType::i64 : DType::i32;
    const auto size = static_cast<double>(shape[axis]);
    c.agrees({call(Op::Gather, {x, whole_numbers(c, {2, 9}, index, -size, size - 1, {1})},
                   {{"axis", axis}}),
              call(Op::Gather, {x, whole_numbers(c, {0}, index, 0, 0, {0})}, {{"axis", axis}})},
             exactly);
  }
}

TEST(GpuMoves, AnIndexOutOfRangeIsAnError) {
  for (const Index index : {Index{5}, Index{-6}, Index{1} << 32, INT64_MIN}) {
    TwinCase c;
    expect_fault(c, call(Op::Gather, {c.input({5, 8}), listed_input(c, {3}, {0, index, 4})}),
                 format("the index {} is out of range for an axis of size 5", index));
  }
}

TEST(GpuMoves, ShufflesChannels) {
  for (const Index half : {12, 58}) {
    TwinCase c;
    const auto branch = [&] {
      return call(Op::Conv, {c.input({2, 4, 5, 5}), c.weights({half, 4, 1, 1})});
    };
    const Var pairs = reshape(concat({branch(), branch()}, 1), {2, 2, half, 5, 5});
    const Var shuffled = reshape(transpose(pairs, {0, 2, 1, 3, 4}), {2, 2 * half, 5, 5});
    const Var y = call(Op::Conv, {shuffled, c.weights({4, 2 * half, 1, 1})});
    EXPECT_THAT(c.agrees({y}), testing::Contains("interleave"));
  }
  TwinCase c;
  c.agrees({ops::emit(ops::Interleave{2, 5}, {c.input({3, 9}), c.input({3, 9})})}, exactly);
}

TEST(GpuPositions, FillsAndCounts) {
  for (const DType dtype : every_width) {
    TwinCase c;
    const Var shape = shape_of(c.input({7, 300}, {0}));
    c.agrees({call(Op::ConstantOfShape, {shape}, {{"value", c.sample({1}, dtype, -100, 100)}})},
             exactly);
  }
  for (const DType dtype : {DType::f32, DType::i64, DType::i32}) {
    TwinCase c;
    const Var end = cast(call(Op::Size, {c.input({3000}, {0})}), dtype);
    const Var delta = c.builder.scalar(dtype == DType::f32 ? 0.3 : 3, dtype);
    EXPECT_THAT(c.agrees({call(Op::Range, {c.builder.scalar(-700, dtype), end, delta})}, 150),
                testing::Contains("range"));
  }
}

TEST(GpuPositions, KeepsTriangles) {
  for (const int upper : {0, 1}) {
    TwinCase c;
    const Var x = whole_numbers(c, {2, 5, 7}, every_width[upper], 1, 100, {1});
    Vars outputs = {call(Op::Trilu, {x}, {{"upper", upper}})};
    for (const Index k : {Index{-2}, Index{3}, INT64_MAX, INT64_MIN})
      outputs.push_back(call(Op::Trilu, {x, listed_input(c, {}, {k})}, {{"upper", upper}}));
    c.agrees(outputs, exactly);
  }
}

TEST(GpuPositions, EncodesOneHot) {
  for (const DType index : {DType::i64, DType::i32, DType::f32}) {
    TwinCase c;
    const Var indices = index == DType::f32 ? spoiled_input(c, {4, 9}) * 9.0
                                            : whole_numbers(c, {4, 9}, index, -9, 9);
    const Vars inputs = {indices, c.builder.scalar(6, DType::i64), c.input({2})};
    c.agrees({call(OpType("OneHot"), inputs), call(OpType("OneHot"), inputs, {{"axis", 1}})},
             exactly);
  }
}

TEST(GpuPositions, ReversesSequences) {
  TwinCase c;
  const Var lengths = listed_input(c, {3}, {5, 0, 2});
  c.agrees({call(Op::ReverseSequence, {c.input({5, 3, 8}), lengths}),
            call(Op::ReverseSequence, {whole_numbers(c, {3, 6}, DType::u8), lengths},
                 {{"batch_axis", 0}, {"time_axis", 1}})},
           exactly);
  expect_fault(c, call(Op::ReverseSequence, {c.input({4, 3}), lengths}),
               "the length 5 should be from 0 to 4");
}

TEST(GpuPositions, UpdatesACache) {
  const OpType scatter("TensorScatter");
  for (const DType dtype : {DType::f32, DType::u8}) {
    TwinCase c;
    const Var cache = whole_numbers(c, {2, 3, 7, 8}, dtype);
    const Var update = whole_numbers(c, {2, 3, 3, 8}, dtype);
    const Var dying = transpose(whole_numbers(c, {3, 2, 7, 8}, dtype), {1, 0, 2, 3});
    c.agrees(
        {call(scatter, {cache, update}),
         call(scatter, {dying, update, listed_input(c, {2}, {4, 1})}),
         call(scatter, {cache, update, listed_input(c, {2}, {-8, 19})}, {{"mode", "circular"}})},
        exactly);
    expect_fault(c, call(scatter, {cache, update, listed_input(c, {2}, {0, 5})}),
                 "3 steps from the index 5 are out of range for a cache of 7");
  }
}

}  // namespace
}  // namespace skerry::gpu
