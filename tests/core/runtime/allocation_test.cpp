// Counts allocations by replacing the allocator's entry points, which a sanitizer needs for itself.
#ifndef SKERRY_SANITIZED

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <map>

#include "core/base/shape.h"
#include "core/graph/builder.h"
#include "core/runtime/engine.h"
#include "skerry/session.h"

namespace {

std::atomic<int> objects = 0;
std::atomic<int> buffers = 0;

}  // namespace

// glibc's own allocator, under the name that it keeps for those who replace malloc.
extern "C" void* libc_malloc(std::size_t size) asm("__libc_malloc");

void* operator new(std::size_t size) {
  ++objects;
  if (void* block = libc_malloc(size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }

extern "C" void* malloc(std::size_t size) noexcept {
  ++buffers;
  return libc_malloc(size);
}

namespace skerry {
namespace {

std::pair<int, int> allocations_of(const auto& action) {
  objects = buffers = 0;
  action();
  return {objects, buffers};
}

/// Compares a warm run with making a list of tensors like its outputs.
void expect_only_outputs(const auto& model, const Tensors& inputs) {
  const Tensors outputs = model.run(inputs);
  const auto of_outputs = allocations_of([&] {
    Tensors copies;
    copies.reserve(outputs.size());
    for (const Tensor& output : outputs) copies.emplace_back(output.dtype(), output.shape());
  });
  ASSERT_EQ(of_outputs.second, std::ssize(outputs));
  EXPECT_EQ(allocations_of([&] { model.run(inputs); }), of_outputs);
}

TEST(WarmRun, OfAClassifierAllocatesOnlyItsOutputs) {
  for (const int threads : {1, 3}) {
    const Session session(std::filesystem::path("tests/data/fashion.onnx"), {threads});
    for (const Index batch : {8, 1}) {
      expect_only_outputs(session, {Tensor::zeros(DType::f32, {batch, 1, 28, 28})});
    }
  }
}

TEST(WarmRun, OfMovesAndAttentionAllocatesOnlyItsOutputs) {
  Model model;
  model.info.inputs.resize(1);
  Builder b(model.graph);
  const Var x = b.input("x", {DType::f32, Dims{Dim::fresh_symbol(), 4, 20, 24}});
  const Var scores = call(
      Op::Softmax, {call(Op::MatMul, {x, transpose(x, {0, 1, 3, 2})}) * b.scalar(0.2, DType::f32)});
  const Var mixed = call(Op::MatMul, {scores, x}) - reduce(Op::ReduceMean, x, {1, 3});
  const Var padded = call(Op::Pad, {mixed, b.ints({0, 0, 1, 1, 0, 0, 1, 1})});
  const Var scales = b.constant(Tensor::of<float>({4}, {1, 1, 2, 2}));
  const Var large = call(Op::Resize, {padded, {}, scales}, {{"mode", "linear"}});
  const Var picked = call(Op::Gather, {large, b.ints({3, 0})}, {{"axis", 1}});
  model.graph.outputs = {concat({slice(large, 1, 0, 4, 2), picked}, 2).id,
                         reshape_like(transpose(mixed, {0, 3, 2, 1}), x).id};
  for (const bool optimize : {true, false}) {
    const Engine engine(model, {.threads = 3, .optimize = optimize});
    expect_only_outputs(engine, {Tensor::zeros(DType::f32, {6, 4, 20, 24})});
  }
}

using Edit = Var (*)(Var sequence, Var item);

/// The objects that are allocated by a Loop which edits a sequence of two on each trip.
int allocations_of_loop(Edit edit, Index trips) {
  const auto body = std::make_shared<Graph>();
  Builder inner(*body);
  inner.input("trip", {DType::i64, Dims()});
  const Var goes_on = inner.input("goes_on", {DType::boolean, Dims()});
  const Var sequence = inner.input("sequence", {DType::sequence});
  const Var item = inner.constant(Tensor::zeros(DType::f32, {3}));
  body->outputs = {goes_on.id, edit(sequence, item).id};

  Model model;
  model.info.inputs.resize(1);
  Builder b(model.graph);
  const Var count = b.input("count", {DType::i64, Dims()});
  const Var first = b.constant(Tensor::zeros(DType::f32, {3}));
  const Var start = call(Op::SequenceConstruct, {first, first});
  const Var last = call(Op::Loop, {count, {}, start}, {{"body", Subgraph(body)}});
  model.graph.outputs = {call(Op::SequenceLength, {last}).id};
  const Engine engine(std::move(model), {.threads = 1});
  return allocations_of([&] { engine.run(Tensors{Tensor::of<Index>({}, {trips})}); }).first;
}

Var push(Var s, Var x) { return call(Op::SequenceInsert, {s, x}); }
Var push_front(Var s, Var x) {
  return call(Op::SequenceInsert, {s, x, s.builder->scalar(0, DType::i64)});
}
Var pop(Var s) { return call(Op::SequenceErase, {s}); }
Var pop_front(Var s) { return call(Op::SequenceErase, {s, s.builder->scalar(0, DType::i64)}); }

TEST(SequenceInALoop, TakesWorkInProportionToTheTrips) {
  const std::map<std::string, Edit> edits = {
      {"append", push},
      {"prepend", push_front},
      {"queue", [](Var s, Var x) { return pop_front(push(push(s, x), x)); }},
      {"stack", [](Var s, Var x) { return pop(push(push(s, x), x)); }},
      {"replace the last", [](Var s, Var x) { return push(push(pop(s), x), x); }},
      {"replace the first",
       [](Var s, Var x) { return push_front(push_front(pop_front(s), x), x); }},
  };
  for (const auto& [name, edit] : edits)
    EXPECT_LT(allocations_of_loop(edit, 2000), 12 * allocations_of_loop(edit, 200)) << name;
}

}  // namespace
}  // namespace skerry

#endif
