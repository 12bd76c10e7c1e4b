#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <thread>

#include "core/base/interrupt.h"
#include "core/graph/builder.h"
#include "core/onnx/writer/writer.h"
#include "core/passes/pipeline.h"
#include "core/runtime/engine.h"
#include "core/runtime/executor.h"
#include "core/runtime/memory_plan.h"
#include "skerry/session.h"

namespace skerry {
namespace {

Tensor wave(Shape shape, double frequency) {
  Tensor tensor(DType::f32, std::move(shape));
  double phase = 0;
  for (float& x : tensor.values<float>()) x = static_cast<float>(std::sin(phase += frequency));
  return tensor;
}

Floats floats_of(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

TEST(MemoryPlan, KeepsLiveBlocksApart) {
  std::minstd_rand random;
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 300; ++round) {
    std::vector<Block> blocks;
    for (int step = 0, count = below(40); std::ssize(blocks) < count; step += below(2)) {
      const int i = static_cast<int>(blocks.size());
      const int donor = i > 0 && below(2) == 0 ? std::max(i - 1 - below(3), 0) : -1;
      blocks.push_back({below(8) == 0 ? 0 : below(2000), step, step + below(4), donor});
    }
    const MemoryPlan plan = plan_memory(blocks, 64);

    // Play the steps: a block may lie on a live one only by taking the place of its donor.
    Index total = 0;
    for (int i = 0; i < std::ssize(blocks); ++i) {
      const Block& block = blocks[i];
      const Index offset = plan.offsets[i];
      total += round_up(block.size, 64);
      ASSERT_EQ(offset % 64, 0);
      ASSERT_LE(offset + block.size, plan.size);
      for (int j = 0; j < i; ++j) {
        const Index end = std::min(offset + block.size, plan.offsets[j] + blocks[j].size);
        if (blocks[j].last < block.first || end <= std::max(offset, plan.offsets[j])) continue;
        int donor = block.may_overwrite;
        while (donor > j) donor = blocks[donor].may_overwrite;
        ASSERT_TRUE(donor == j && blocks[j].last == block.first && plan.offsets[j] == offset)
            << "round " << round << ": block " << i << " lies on block " << j;
      }
    }
    ASSERT_LE(plan.size, total);
  }
}

TEST(MemoryPlan, ReusesMemory) {
  std::vector<Block> chain(20);
  for (int i = 0; i < 20; ++i) chain[i] = {100, i, i + 1};
  EXPECT_EQ(plan_memory(chain, 64).size, 256);
  for (int i = 0; i < 20; ++i) chain[i].may_overwrite = i - 1;
  EXPECT_EQ(plan_memory(chain, 64).size, 128);
}

/// Builds a model with state, for each setting of `optimize`.
class State : public testing::TestWithParam<bool> {
 protected:
  Var input(const std::string& name, Dims dims) {
    model.info.inputs.push_back({.name = name, .dtype = DType::f32});
    return builder.input(name, {DType::f32, std::move(dims)});
  }
  Var state(const std::string& name, const Tensor& first) {
    return builder.var(model.graph.add_state(first, name));
  }
  void update(Var state, Var value) { model.graph.updates.push_back({state.id, value.id}); }
  void output(Var value) {
    model.info.outputs.emplace_back();
    model.graph.outputs.push_back(value.id);
  }
  Engine compile() { return {model, {.threads = 2, .optimize = GetParam()}}; }
  std::shared_ptr<Graph> compiled_graph() {
    auto graph = std::make_shared<Graph>(model.graph);
    passes::compile(*graph, {context.host, GetParam()});
    return graph;
  }

  Model model;
  Builder builder{model.graph};
  ThreadPool pool{1};
  std::unique_ptr<Backend> host = make_cpu_backend(default_isa(), pool);
  ExecutionContext context{*host, GetParam()};
};

TEST_P(State, OneStepOfGradientDescent) {
  constexpr Index in = 70;
  constexpr Index out = 30;
  constexpr double rate = 0.01;
  const Dim batch = Dim::fresh_symbol();
  const Var x = input("x", {batch, in});
  const Var target = input("target", {batch, out});
  const Tensor first = wave({in, out}, 0.7);
  const Var w = state("w", first);
  const Var error = call(Op::MatMul, {x, w}) - target;
  update(w, w - call(Op::MatMul, {transpose(x, {1, 0}), error}) * builder.scalar(rate, DType::f32));
  // As in a backward pass, the old weights are read after the new ones are defined.
  output(call(Op::MatMul, {error, transpose(w, {1, 0})}));
  const Engine engine = compile();

  std::vector<double> weights(first.values<float>().begin(), first.values<float>().end());
  for (const Index rows : {4, 1, 4, 9}) {
    const Tensors inputs = {wave({rows, in}, 1.3), wave({rows, out}, 2.1)};
    const Floats xs = floats_of(inputs[0]);
    Floats errors = floats_of(inputs[1]);
    const Floats back = floats_of(engine.run(inputs)[0]);
    for (Index i = 0; i < rows * out; ++i) {
      double sum = -errors[i];
      for (Index k = 0; k < in; ++k) sum += xs[i / out * in + k] * weights[k * out + i % out];
      errors[i] = static_cast<float>(sum);
    }
    for (Index i = 0; i < rows * in; ++i) {
      double sum = 0;
      for (Index k = 0; k < out; ++k) sum += errors[i / in * out + k] * weights[i % in * out + k];
      ASSERT_NEAR(back[i], sum, 1e-3);
    }
    const Floats updated = floats_of(engine.state("w"));
    for (Index i = 0; i < in * out; ++i) {
      for (Index r = 0; r < rows; ++r) {
        weights[i] -= rate * xs[r * in + i / out] * errors[r * out + i % out];
      }
      ASSERT_NEAR(updated[i], weights[i], 1e-5);
    }
  }
  EXPECT_EQ(engine.planning().plans, 3);
  EXPECT_EQ(floats_of(first), floats_of(wave({in, out}, 0.7)));
}

TEST_P(State, IsUpdatedInPlaceAfterItsLastReader) {
  const Var x = input("x", {300});
  const Var sum = state("sum", Tensor::zeros(DType::f32, {300}));
  update(sum, sum + x);
  output(sum * x);
  const auto graph = compiled_graph();
  const Executor executor(graph, context);

  const Tensors inputs = {Tensor::of({300}, Floats(300, 2))};
  EXPECT_EQ(executor.outline(inputs)[0].exports.back().state, graph->updates[0].state);
  for (const float product : {0.0F, 4.0F, 8.0F}) {
    EXPECT_EQ(floats_of(executor.run(inputs, Executor::Outputs::own_memory)[0]),
              Floats(300, product));
  }
}

TEST_P(State, AllUpdatesSeeTheOldValues) {
  const Var a = state("a", Tensor::of<float>({2, 2}, {0, 1, 2, 3}));
  const Var b = state("b", Tensor::of<float>({2, 2}, {1, 1, 1, 1}));
  const Var c = state("c", Tensor::of<float>({4}, {0, 0, 0, 0}));
  const Var next = transpose(a, {1, 0}) + b;
  update(a, next);
  update(b, a * 2.0);
  update(c, reshape(b, {4}));
  output(a);
  output(next);
  const Engine engine = compile();
  const Tensors first = engine.run({});
  const Tensors second = engine.run({});
  EXPECT_EQ(floats_of(first[0]), (Floats{0, 1, 2, 3}));
  EXPECT_EQ(floats_of(first[1]), (Floats{1, 3, 2, 4}));
  EXPECT_EQ(floats_of(second[1]), (Floats{1, 4, 7, 10}));
  EXPECT_EQ(floats_of(engine.state("b")), (Floats{2, 6, 4, 8}));
  EXPECT_EQ(floats_of(engine.state("c")), (Floats{0, 2, 4, 6}));
  EXPECT_THROW(engine.state("d"), Error);
}

TEST_P(State, KeepsItsValueIfTheNewOneHasAnotherShape) {
  const Var kept = state("kept", Tensor::of<float>({1}, {5}));
  update(kept, kept + input("x", {Dim::fresh_symbol()}));
  const Engine engine = compile();
  EXPECT_THROW(engine.run(Tensors{wave({3}, 1)}), Error);
  EXPECT_EQ(floats_of(engine.state("kept")), Floats{5});
}

TEST_P(State, RunsTakeTurns) {
  const Var count = state("count", Tensor::zeros(DType::f32, {1000}));
  update(count, count + 1.0);
  const Engine engine = compile();
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 2000; ++i) engine.run({});
    });
  }
  callers.clear();
  EXPECT_EQ(floats_of(engine.state("count")), Floats(1000, 8000));
}

TEST_P(State, AnEmptyResultTakesNoScratchMemory) {
  const Var x = input("x", {3, 8, 0});
  output(call(Op::CenterCropPad, {x, builder.ints({2, Index{1} << 32})}, {{"axes", Ints{0, 1}}}));
  const Executor executor(compiled_graph(), context);

  const Tensors inputs = {Tensor(DType::f32, {3, 8, 0})};
  EXPECT_EQ(executor.outline(inputs)[0].arena_bytes, 0);
  EXPECT_EQ(executor.run(inputs, Executor::Outputs::own_memory)[0].shape(),
            (Shape{2, Index{1} << 32, 0}));
}

TEST_P(State, AnInterruptReachesIntoAResizeThatGrowsOneAxisAndShrinksTheNext) {
  const Var x = input("x", {2, 4096});
  output(call(Op::Resize, {x, {}, {}, builder.ints({500, 2})}, {{"mode", "linear"}}));
  const Engine engine(model, {.threads = 1, .optimize = GetParam()});
  const Tensors inputs = {wave({2, 4096}, 1)};

  int checks = 0;
  const auto check = [&] { require(++checks < 100, "interrupted"); };
  const InterruptScope scope(check);
  EXPECT_THROW(engine.run(inputs), Error);
  EXPECT_EQ(checks, 100);
}

INSTANTIATE_TEST_SUITE_P(Optimize, State, testing::Bool());

TEST(Session, ServesSeveralThreadsWithDifferentShapes) {
  const std::filesystem::path path = "tests/data/fashion.onnx";
  const Session alone(path, {.threads = 1});
  Tensors inputs;
  std::vector<Floats> expected;
  for (Index batch = 1; batch <= 6; ++batch) {
    inputs.push_back(wave({batch, 1, 28, 28}, static_cast<double>(batch)));
    expected.push_back(floats_of(alone.run(std::span(&inputs.back(), 1))[0]));
  }
  const Session shared(path, {.threads = 3});
  std::vector<std::jthread> callers(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      for (int i = caller; i < 30; ++i) {
        EXPECT_EQ(floats_of(shared.run(std::span(&inputs[i % 6], 1))[0]), expected[i % 6]);
      }
    });
  }
}

TEST(Session, GrowsACacheOnlyIfAskedTo) {
  Model model;
  Builder builder(model.graph);
  Vars parts;
  for (const std::string name : {"past", "new"}) {
    model.info.inputs.push_back({name, DType::f32, {{{2}, {-1, name}, {3}}}});
    parts.push_back(builder.input(name, {DType::f32, Dims{2, Dim::fresh_symbol(), 3}}));
  }
  model.info.outputs.push_back({"present", DType::f32, {{{2}, {-1, "present"}, {3}}}});
  model.graph.outputs = {concat(parts, 1).id};
  const std::string file = onnx_bytes(model);
  const Session copying(std::as_bytes(std::span(file)));
  const Session growing(std::as_bytes(std::span(file)), {.grow_caches = true});

  Tensor past = wave({2, 1, 3}, 1);
  for (int step = 0; step < 4; ++step) {
    const Tensors inputs = {past, wave({2, 1, 3}, step)};
    const Tensor expected = copying.run(inputs)[0];
    past = growing.run(inputs)[0];
    EXPECT_EQ(floats_of(past.clone()), floats_of(expected));
    EXPECT_EQ(past.capacity() > 0, step > 0);
    EXPECT_EQ(past.bytes() == inputs[0].bytes(), step > 1);
  }
  EXPECT_THROW(past.values<float>(), Error);
  EXPECT_EQ(floats_of(Tensor::of_sequence({past}).values<Tensor>()[0]), floats_of(past.clone()));
  EXPECT_EQ(floats_of(Tensor::view(DType::f32, {3}, past.bytes(), past.owner())),
            floats_of(wave({3}, 1)));
  EXPECT_EQ(floats_of(past.reshaped({30})), floats_of(past.clone()));
}

}  // namespace
}  // namespace skerry
