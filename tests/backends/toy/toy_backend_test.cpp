// A second back end, with memory of its own, runs and trains models beside the CPU.
#include "backends/toy/toy_backend.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "backends/toy/random_backend.h"
#include "core/backend/transfer.h"
#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/onnx/onnx.h"
#include "core/passes/placement/min_cut.h"
#include "train/optimizers/optimizer.h"

namespace skerry::toy {
namespace {

using training::Learner;
using Device = std::shared_ptr<const Backend>;

Tensor wave(const Shape& shape, double pitch, double height = 1) {
  Floats values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(height * std::sin(pitch * static_cast<double>(i * i % 1009)));
  return Tensor::of(shape, values);
}

void expect_close(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_THAT(to_doubles(actual),
              testing::Pointwise(testing::DoubleNear(2e-4), to_doubles(expected)));
}

Index steps_on(std::string_view device, const Profile& profile) {
  return std::ranges::count_if(profile.steps, [&](const StepProfile& step) {
    return step.device == device && step.macs > 0;
  });
}

/// Runs the model with and without `device`, and compares all outputs.
void expect_same_results(const Model& model, const Device& device,
                         const std::vector<Tensors>& runs) {
  const Engine plain(model, {.threads = 1});
  const Engine split(model, {.threads = 1, .device = device});
  for (const Tensors& inputs : runs) {
    const Tensors expected = plain.run(inputs);
    const Tensors actual = split.run(inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) expect_close(actual[i], expected[i]);
  }
}

std::vector<Tensors> batches_of_images() {
  return {{wave({1, 1, 28, 28}, 0.3)}, {wave({3, 1, 28, 28}, 0.7)}, {wave({1, 1, 28, 28}, 1.1)}};
}

TEST(ToyBackend, RunsTheDenseLayersOfANetworkAndLeavesTheRestToTheCpu) {
  const Model model = load_onnx("tests/data/fashion.onnx");
  const auto device = std::make_shared<ToyBackend>();
  expect_same_results(model, device, batches_of_images());

  const Engine engine(model, {.threads = 1, .device = device});
  const Profile profile = engine.profile(batches_of_images()[0]);
  EXPECT_GT(steps_on("toy", profile), 0);
  EXPECT_GT(steps_on("", profile), 0);
}

/// Has shape arithmetic, a shape that is fed, one that depends on data, and state that swaps.
Model awkward_model() {
  Graph graph;
  Builder b(graph);
  const Var x = b.input("x", {DType::f32, Dims{Dim::fresh_symbol(), 6}});
  const Var target = b.input("target", {DType::i64, Dims{2}});
  const Var first = b.var(graph.add_state(wave({6}, 0.4), "first"));
  const Var second = b.var(graph.add_state(wave({6}, 0.9), "second"));
  const Var y = call(Op::Tanh, {call(Op::MatMul, {x + first, b.constant(wave({6, 6}, 0.2))})});
  const Var rows = shape_of(y, 0, 1);
  const Var halves = call(Op::Reshape, {y, concat({rows, b.ints({2, 3})}, 0)});
  const Var scaled = call(Op::Softmax, {halves}) / cast(rows, DType::f32);
  const Var positions = call(Op::NonZero, {call(Op::Relu, {y})});
  graph.updates = {{first.id, second.id},
                   {second.id, (first * 0.5 + reduce(Op::ReduceMean, y, {0}, false)).id}};
  graph.outputs = {scaled.id,
                   call(Op::Exp, {call(Op::Reshape, {scaled, target})}).id,
                   (cast(positions, DType::f32) * b.scalar(2, DType::f32)).id,
                   second.id,
                   y.id,
                   y.id,
                   x.id,
                   rows.id};
  return bare_model(std::move(graph), "the model");
}

TEST(Placement, GivesTheSameResultsWhereverEachNodeRuns) {
  const std::vector<Tensors> runs = {{wave({2, 6}, 0.3), Tensor::of({2}, Ints{3, 4})},
                                     {wave({2, 6}, 0.5), Tensor::of({2}, Ints{6, 2})},
                                     {wave({5, 6}, 0.7), Tensor::of({2}, Ints{-1, 3})},
                                     {wave({2, 6}, 0.3), Tensor::of({2}, Ints{3, 4})}};
  expect_same_results(awkward_model(), std::make_shared<ToyBackend>(), runs);
  const Model network = load_onnx("tests/data/fashion.onnx");
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    expect_same_results(awkward_model(), std::make_shared<RandomBackend>(seed), runs);
    if (seed < 8)
      expect_same_results(network, std::make_shared<RandomBackend>(seed), batches_of_images());
  }
}

/// A graph of what the toy runs, and of Softmax, which it does not.
class ToyGraph : public testing::Test {
 protected:
  static constexpr Index width = 32;
  static constexpr Index row_bytes = width * sizeof(float);

  Var input() { return b.input("x", {DType::f32, Dims{Dim::fresh_symbol(), width}}); }
  static Var dense(Var x, double pitch) {
    return call(Op::MatMul, {x, x.builder->constant(wave({width, width}, pitch, 0.2))});
  }
  static Var on_host(Var x) { return call(Op::Softmax, {x}); }

  /// Compiles the graph for the toy, and for the CPU alone.
  void compile(const Vars& outputs, const Ints& device_inputs = {}) {
    for (const Var output : outputs) graph.outputs.push_back(output.id);
    const Model model = bare_model(graph, "the model");
    plain.emplace(model, EngineOptions{.threads = 1});
    split.emplace(model,
                  EngineOptions{.threads = 2, .device = toy, .device_inputs = device_inputs});
  }

  struct Cost {
    Index submissions;
    Index uploaded_bytes;
    Index downloaded_bytes;
    bool operator==(const Cost&) const = default;
  };

  /// Checks the results of a run, and gives what it asked of the toy.
  Cost run(const Tensors& inputs, const Tensors& as_placed = {}) {
    Traffic& traffic = toy->traffic;
    traffic.submissions = traffic.uploaded_bytes = traffic.downloaded_bytes = 0;
    const Tensors expected = plain->run(inputs);
    const Tensors actual = split->run(as_placed.empty() ? inputs : as_placed);
    for (std::size_t i = 0; i < expected.size(); ++i) expect_close(actual[i], expected[i]);
    return {traffic.submissions, traffic.uploaded_bytes, traffic.downloaded_bytes};
  }

  static Tensor rows(Index count, double pitch = 0.3) { return wave({count, width}, pitch); }

  Graph graph;
  Builder b{graph};
  std::shared_ptr<ToyBackend> toy = std::make_shared<ToyBackend>();
  std::optional<Engine> plain;
  std::optional<Engine> split;
};

TEST_F(ToyGraph, AWarmRunIsOneSubmissionOfTheSameRecording) {
  const Var y = dense(input(), 0.2);
  compile({y, call(Op::Tanh, {dense(y, 0.5)})});
  run({rows(3)});
  toy->recordings = toy->allocations = 0;
  EXPECT_EQ(run({rows(3, 0.7)}), (Cost{1, 3 * row_bytes, 6 * row_bytes}));
  EXPECT_EQ(toy->recordings, 0);
  EXPECT_EQ(toy->allocations, 0);
  EXPECT_EQ(device_mac_share(split->profile(Tensors{rows(3)}).steps), 1);
  EXPECT_EQ(split->weight_bytes(), 2 * width * row_bytes);
  for (const Value& value : split->graph().values) EXPECT_EQ(value.data.bytes(), nullptr);
}

TEST_F(ToyGraph, LargeTensorsArriveWhole) {
  compile({call(Op::Neg, {input()})});
  EXPECT_EQ(run({rows(9001)}), (Cost{1, 9001 * row_bytes, 9001 * row_bytes}));
}

TEST_F(ToyGraph, InputsOnTheDeviceMayTakeTurns) {
  const Var x = input();
  compile({dense(x, 0.2), x}, {0});
  const Tensors batches = {rows(2, 0.3), rows(2, 0.9)};
  const Tensors there = {copy_to(toy.get(), batches[0], nullptr),
                         copy_to(toy.get(), batches[1], nullptr)};
  for (int i = 0; i < 6; ++i)
    EXPECT_EQ(run({batches[i % 2]}, {there[i % 2]}), (Cost{1, 0, 4 * row_bytes}));
  EXPECT_EQ(toy->recordings, 2);
  EXPECT_THAT([&] { split->run(Tensors{batches[0]}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("memory of the device")));
}

TEST_F(ToyGraph, GrowingShapesNeitherAllocateEachTimeNorPileUp) {
  const Var y = dense(input(), 0.2);
  compile({dense(on_host(y), 0.5) + y});
  constexpr Index most = 200;
  for (Index count = 1; count <= most; ++count) EXPECT_EQ(run({rows(count)}).submissions, 2);
  EXPECT_LT(toy->allocations, most / 3);
  EXPECT_LT(toy->held_bytes, 8 * most * row_bytes);
  // These plans were evicted, and the arena has moved since.
  for (const Index count : {1, 2, 1}) run({rows(count)});
  toy->recordings = 0;
  run({rows(2)});
  EXPECT_EQ(toy->recordings, 0);
}

TEST_F(ToyGraph, StateThatCannotBeUpdatedInPlaceTakesNoFurtherSubmission) {
  const Var x = b.input("x", {DType::f32, Dims{1, width}});
  const auto state = [&](double pitch) { return b.var(graph.add_state(rows(1, pitch))); };
  const Vars s = {state(0.1), state(0.2), state(0.4), state(0.6), state(0.8)};
  graph.updates = {{s[0].id, s[1].id},
                   {s[1].id, s[0].id},
                   {s[2].id, dense(s[2], 0.2).id},
                   {s[3].id, x.id},
                   {s[4].id, b.constant(rows(1, 1.3)).id}};
  compile({x * s[0] + s[2] * s[3] + s[4], s[1]});
  run({rows(1)});
  for (const double pitch : {0.5, 0.7, 0.9})
    EXPECT_EQ(run({rows(1, pitch)}), (Cost{1, row_bytes, 2 * row_bytes}));
}

TEST_F(ToyGraph, CheapNodesGoWhereTheyNeedNoCopy) {
  compile({call(Op::Exp, {on_host(call(Op::Tanh, {on_host(dense(input(), 0.2))}))})});
  EXPECT_EQ(run({rows(2)}), (Cost{1, 2 * row_bytes, 2 * row_bytes}));
  Strings reasons;
  for (const StepProfile& step : split->profile(Tensors{rows(2)}).steps) {
    EXPECT_NE(step.device.empty(), step.fallback.empty()) << step.op;
    if (step.device.empty()) reasons.push_back(step.fallback);
  }
  const auto refused = testing::HasSubstr("no product");
  const auto cheap = testing::HasSubstr("cheap");
  EXPECT_THAT(reasons, testing::ElementsAre(refused, cheap, refused, cheap));
}

TEST_F(ToyGraph, BranchesSideBySideShareTheirSubmissions) {
  const Var x = input();
  Vars outputs;
  for (const double pitch : {0.2, 0.4, 0.6})
    outputs.push_back(dense(on_host(dense(x, pitch)), 1 + pitch));
  compile(outputs);
  toy->traffic.submissions = 0;
  const Profile outline = split->outline(Tensors{rows(2)});
  EXPECT_EQ(toy->traffic.submissions, 0);
  EXPECT_TRUE(outline.complete);
  EXPECT_EQ(steps_on("toy", outline), 6);
  EXPECT_EQ(run({rows(2)}).submissions, 2);
}

TEST_F(ToyGraph, ShapeArithmeticCutsNoSegment) {
  const Var target = b.input("target", {DType::i64, Dims{2}});
  const Var y = dense(input(), 0.2);
  const Var count = shape_of(y, 0, 1);
  const Var z = dense(on_host(y), 0.4);
  const auto scale = [&](Var x) { return cast(count * shape_of(x, 0, 1), DType::f32); };
  const Var twice = dense(z / scale(z), 0.6);
  compile(
      {call(Op::Reshape, {dense(twice / scale(twice), 0.8), target}) * b.scalar(2, DType::f32)});
  const Tensors inputs = {Tensor::of({2}, Ints{6, -1}), rows(3)};
  EXPECT_EQ(run(inputs).submissions, 3);  // One uploads all that the planner has computed
  EXPECT_EQ(run(inputs).submissions, 2);
  run({Tensor::of({2}, Ints{-1, 4}), rows(5)});
}

TEST_F(ToyGraph, ABranchWithMultiplyAddsRunsOnTheDevice) {
  const Var condition = b.input("condition", {DType::boolean, Dims{}});
  const auto branch = [](bool multiplies) {
    const auto body = std::make_shared<Graph>();
    Builder inner(*body);
    const Var x = inner.input("x", {});
    body->outputs = {call(Op::Tanh, {multiplies ? dense(x, 0.2) : x}).id};
    return Subgraph(body);
  };
  const Node node = {.op = Op::If,
                     .inputs = {condition.id, input().id},
                     .attributes = {{"then_branch", branch(true)}, {"else_branch", branch(false)}},
                     .captures = 1};
  compile(b.add(node, 1));
  const auto inputs = [](bool value) {
    return Tensors{Tensor::view(DType::boolean, {}, &value).clone(), rows(2)};
  };
  EXPECT_EQ(run(inputs(true)), (Cost{1, 2 * row_bytes, 2 * row_bytes}));
  EXPECT_EQ(run(inputs(false)), (Cost{0, 0, 0}));
  EXPECT_EQ(device_mac_share(split->profile(inputs(true)).steps), 1);
}

TEST(MinimumCut, IsAsCheapAsTheBestOfAllCuts) {
  constexpr int vertices = 8;
  std::mt19937 random(0);
  for (int round = 0; round < 100; ++round) {
    std::vector<passes::Net> nets(10);
    for (passes::Net& net : nets) {
      net = {std::vector<int>(2 + random() % 2), static_cast<Index>(random() % 5)};
      for (int& vertex : net.vertices) vertex = static_cast<int>(random() % vertices);
    }
    // The cost of a cut, and then the size of the source's side.
    const auto cost = [&](unsigned side) {
      Index sum = 0;
      for (const auto& [pins, weight] : nets) {
        const auto inside = std::ranges::count_if(pins, [&](int v) { return side >> v & 1; });
        if (inside > 0 && inside < std::ssize(pins)) sum += weight;
      }
      return std::pair(sum, std::popcount(side));
    };
    auto best = cost(1);
    for (unsigned side = 1; side < 1U << vertices; side += 4) best = std::min(best, cost(side));
    unsigned found = 0;
    for (int v = 0; const bool is_in : passes::minimum_cut(vertices, nets, 0, 1))
      found |= unsigned{is_in} << v++;
    EXPECT_EQ(cost(found), best);
  }
}

/// A convolution and two dense layers, trained by AdamW on a squared error.
class Training {
 public:
  static constexpr Index hidden = 400;

  explicit Training(const Device& device)
      : learner(model(), {"filters", "w1", "w2", "bias"}, 1, device),
        optimizer_(learner, {.weight_decay = 0.01F, .epsilon = 1e-3F}) {}

  /// One update from that many passes. Gives the last loss.
  double step(int passes) {
    double loss = 0;
    for (int i = 0; i < passes; ++i) {
      const training::Pass pass = {.weight = 1.0F / static_cast<float>(passes),
                                   .accumulates = i > 0};
      loss = to_doubles(learner.differentiate(batch(i), pass)[0])[0];
    }
    optimizer_.step(0.003F);
    return loss;
  }

  static Tensors batch(int i) { return {wave({2, 1, 6, 6}, 0.3 + i), wave({2, 3}, 0.8 + i)}; }

  Learner learner;

 private:
  static Model model() {
    Graph graph;
    Builder b(graph);
    const Var x = b.input("x", {DType::f32, Dims{2, 1, 6, 6}});
    const Var truth = b.input("truth", {DType::f32, Dims{2, 3}});
    const auto weight = [&](const std::string& name, const Shape& shape) {
      return b.var(graph.add_state(wave(shape, 0.37, 0.1), name));
    };
    Var y = reshape(call(Op::Conv, {x, weight("filters", {4, 1, 3, 3})}), {2, 64});
    y = call(Op::Tanh, {call(Op::MatMul, {y, weight("w1", {64, hidden})})});
    const Var error =
        call(Op::MatMul, {y, weight("w2", {hidden, 3})}) + weight("bias", {3}) - truth;
    graph.outputs = {reduce(Op::ReduceMean, error * error, {0, 1}, false).id};
    return bare_model(std::move(graph), "the model");
  }

  training::Optimizer optimizer_;
};

void expect_same_training(const Device& device) {
  Training plain(nullptr);
  Training split(device);
  const double first_loss = plain.step(1);
  split.step(1);
  for (int step = 1; step < 12; ++step) {
    const int passes = step < 5 ? 1 : 2;
    EXPECT_NEAR(split.step(passes), plain.step(passes), 1e-4);
    if (step != 7) continue;
    // A weight that the host writes between steps must reach the device.
    for (const Training* run : {&plain, &split})
      Tensor(run->learner.parameters().back().value).values<float>()[0] = 0.25F;
  }
  for (std::size_t i = 0; const training::Parameter& actual : split.learner.parameters()) {
    expect_close(actual.value, plain.learner.parameters()[i].value);
    expect_close(actual.gradient, plain.learner.parameters()[i++].gradient);
  }
  EXPECT_LT(split.step(1), first_loss / 2);
}

TEST(ToyBackend, TrainsAsTheCpuDoes) { expect_same_training(std::make_shared<ToyBackend>()); }

TEST(ToyBackend, KeepsItsWeightsAndMomentsBetweenSteps) {
  const auto device = std::make_shared<ToyBackend>();
  Training run(device);
  run.step(1);
  device->traffic.uploaded_bytes = device->traffic.downloaded_bytes = 0;
  run.step(1);
  EXPECT_GT(device->traffic.uploaded_bytes, 0);
  EXPECT_LT(device->traffic.uploaded_bytes + device->traffic.downloaded_bytes,
            64 * Training::hidden * Index{sizeof(float)} / 10);

  const Profile profile = run.learner.profile(Training::batch(0));
  EXPECT_GT(steps_on("toy", profile), 0);
  EXPECT_GT(steps_on("", profile), 0);
}

TEST(Placement, TrainsTheSameWhereverEachNodeRuns) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    expect_same_training(std::make_shared<RandomBackend>(seed));
  }
}

}  // namespace
}  // namespace skerry::toy
