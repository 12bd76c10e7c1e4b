// A second back end, with memory of its own, runs and trains models beside the CPU.
#include "backends/toy/toy_backend.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "backends/toy/random_backend.h"
#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/onnx/onnx.h"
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
  device->bytes_moved = 0;
  run.step(1);
  EXPECT_GT(device->bytes_moved, 0);
  EXPECT_LT(device->bytes_moved, 64 * Training::hidden * Index{sizeof(float)} / 10);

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
