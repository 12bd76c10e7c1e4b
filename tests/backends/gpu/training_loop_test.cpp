// Whole training runs of a small network, on the GPU and on the CPU.

#include <gmock/gmock.h>

#include <cmath>

#include "backends/gpu/driver/failures.h"
#include "backends/gpu/twin_case.h"
#include "core/base/mapped.h"
#include "core/graph/bare_model.h"
#include "core/ops/eager.h"
#include "train/loop/loop.h"

namespace skerry::gpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using training::LoopSettings;
using training::TrainingLoop;
using Processor = std::shared_ptr<const Backend>;

constexpr Index batch_size = 8;

class Pictures final : public BatchSource {
 public:
  explicit Pictures(Index count, unsigned seed = 1) {
    TwinCase c(seed);
    all = {c.sample({count, 2, 8, 8}), c.sample({count}, DType::i64, 0, 2)};
  }

  Index size() const override { return all[1].size(); }
  Index fixed_batch_size() const override { return 0; }

  Tensors read(std::span<const Index> samples) const override {
    reads += std::ssize(samples);
    return mapped(all, [&](const Tensor& rows) {
      return ops::joined(mapped(samples, [&](Index i) { return ops::part_of(rows, 0, i, 1); }), 0);
    });
  }

  Tensors all;
  mutable std::atomic<Index> reads = 0;
};

/// Two convolutions, with BatchNorm, a max pool and Dropout, and a dense layer.
training::TrainingSetup small_network(std::shared_ptr<const BatchSource> data) {
  TwinCase c;
  Graph graph;
  Builder b(graph);
  training::TrainingSetup setup = {.scores = 1, .train = std::move(data)};
  const Dim rows = Dim::fresh_symbol();
  const Var x = b.input("x", {DType::f32, Dims{rows, 2, 8, 8}});
  const Var labels = b.input("labels", {DType::i64, Dims{rows}});
  const auto named = [&](const std::string& name, const Shape& shape, double middle = 0) {
    return b.var(graph.add_constant(c.sample(shape, DType::f32, middle - 0.3, middle + 0.3), name));
  };
  const auto weight = [&](const std::string& name, const Shape& shape, double middle = 0) {
    setup.parameters.push_back(name);
    return named(name, shape, middle);
  };
  Var y = call(Op::Conv, {x, weight("w1", {4, 2, 3, 3})}, {{"pads", Ints(4, 1)}});
  y = call(Op::BatchNormalization, {y, weight("scale", {4}, 1), weight("shift", {4}),
                                    named("mean", {4}), named("variance", {4}, 1)});
  y = call(Op::MaxPool, {call(Op::Relu, {y})},
           {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  y = call(Op::Relu, {call(Op::Conv, {y, weight("w2", {5, 4, 3, 3}), weight("b2", {5})})});
  y = call(Op::Dropout, {call(Op::Flatten, {y}), b.scalar(0.1, DType::f32)});
  y = call(Op::Gemm, {y, weight("w3", {3, 20}), weight("b3", {3})}, {{"transB", 1}});
  graph.outputs = {call(Op::SoftmaxCrossEntropyLoss, {y, labels}).id, y.id};

  setup.training = setup.evaluation = bare_model(std::move(graph), "the model");
  training::enter_training_mode(setup.training.graph, setup.parameters);
  for (std::size_t id = 0; Value & value : setup.evaluation.graph.values) {
    if (const Value& own = setup.training.graph.values[id++]; own.role == Role::state) value = own;
  }
  return setup;
}

LoopSettings with_momentum(Index epochs) {
  return {.epochs = epochs,
          .batch_size = batch_size,
          .optimizer = {.kind = training::OptimizerSettings::Kind::sgd, .momentum = 0.5F},
          .rate = 0.05F,
          .schedule = LoopSettings::Schedule::cosine};
}

/// A loop that keeps a copy of its last checkpoint.
class SmallRun : public Progress {
 public:
  SmallRun(const Processor& device, const LoopSettings& settings, Index samples = 3 * batch_size,
           bool tests = false)
      : data(std::make_shared<Pictures>(samples)), loop(setup(tests), settings, 1, device) {}

  SmallRun& train() {
    loop.run(*this, [&] { saved = checkpoint_bytes(loop.checkpoint()); });
    return *this;
  }

  void update(std::string_view task, Index done, Index /*total*/) override {
    if (before_update && task.starts_with("Epoch") && done < data->size()) before_update();
  }

  Checkpoint checkpoint() const { return load_checkpoint(std::as_bytes(std::span(saved))); }

  std::shared_ptr<Pictures> data;
  TrainingLoop loop;
  std::function<void()> before_update;
  std::string saved;

 private:
  training::TrainingSetup setup(bool tests) const {
    training::TrainingSetup result = small_network(data);
    if (tests) result.test = std::make_shared<Pictures>(2 * batch_size, 2);
    return result;
  }
};

void expect_same_state(const SmallRun& run, const SmallRun& expected, double decibels = INFINITY) {
  const Checkpoint actual = run.checkpoint();
  const Checkpoint wanted = expected.checkpoint();
  for (const auto* list : {&wanted.trainable, &wanted.frozen}) {
    for (const auto& [name, tensor] : *list)
      EXPECT_TRUE(agree(*actual.find(name), tensor, decibels)) << name;
  }
}

void expect_to_follow_cpu(const LoopSettings& settings, Index samples) {
  SmallRun cpu(nullptr, settings, samples, true);
  SmallRun gpu(test_backend(), settings, samples, true);
  expect_same_state(gpu.train(), cpu.train(), 70);
  for (std::size_t i = 0; const training::Epoch& epoch : gpu.loop.epochs()) {
    const training::Epoch& wanted = cpu.loop.epochs()[i++];
    EXPECT_NEAR(epoch.train_loss, wanted.train_loss, 1e-4);
    EXPECT_NEAR(*epoch.test_loss, *wanted.test_loss, 1e-4);
    EXPECT_EQ(epoch.train_accuracy, wanted.train_accuracy);
    EXPECT_EQ(epoch.test_accuracy, wanted.test_accuracy);
  }
  for (const StepProfile& step : gpu.loop.profiles()[0].steps)
    EXPECT_EQ(step.fallback, "") << step.op;
}

TEST(GpuTraining, FollowsTheCpu) { expect_to_follow_cpu(with_momentum(7), 3 * batch_size); }

TEST(GpuTraining, FollowsTheCpuWithAdamAndClippingAndAShortBatch) {
  expect_to_follow_cpu({.epochs = 3,
                        .batch_size = batch_size,
                        .optimizer = {.weight_decay = 0.1F, .max_gradient_norm = 0.5F},
                        .warmup = 2},
                       2 * batch_size + 3);
}

TEST(GpuTraining, FollowsTheCpuWhileItAccumulates) {
  LoopSettings settings = with_momentum(3);
  settings.accumulate = 2;
  expect_to_follow_cpu(settings, 3 * batch_size);
}

TEST(GpuTraining, AWarmStepIsOneSubmissionThatReadsBackOnlyItsFigures) {
  const Processor gpu = test_backend();
  SmallRun run(gpu, with_momentum(3));
  std::vector<std::array<Index, 4>> counts;
  run.before_update = [&] {
    counts.push_back({test_device().submissions, gpu->traffic.downloaded_bytes,
                      gpu->traffic.uploaded_bytes, run.data->reads});
  };
  run.train();
  // These include the first step after a checkpoint.
  for (const int step : {1, 3, 4, 6, 7}) {
    const auto growth = [&](int i) { return counts[step + 1][i] - counts[step][i]; };
    EXPECT_EQ(growth(0), 1);
    EXPECT_EQ(growth(1), 2 * Index{sizeof(float)});
    EXPECT_EQ(growth(2), (batch_size + 1) * 8 + 3 * 4) << "the rows, the seed and the coefficients";
    EXPECT_EQ(growth(3), 0);
  }
  const Strings kernels = mapped(run.loop.profiles()[0].steps, &StepProfile::kernel);
  for (const char* fused : {"cross entropy", "maxima", "update"})
    EXPECT_EQ(std::ranges::count(kernels, fused), 1) << fused;
  EXPECT_THAT(mapped(run.loop.profiles()[0].steps, &StepProfile::op),
              testing::Not(testing::Contains("Copy")));
}

/// The driver under test, but with less memory, or about to fail.
class FailingDriver final : public Driver {
 public:
  const DeviceInfo& info() const override { return described; }
  std::string compile(const std::string& source) override { return real_.compile(source); }
  std::unique_ptr<Program> load(std::string_view binary) override { return real_.load(binary); }

  std::unique_ptr<Memory> allocate(Index bytes, Memory::Place place) override {
    if (place == Memory::Place::device && bytes > most_bytes) fail_for_memory(described, bytes);
    return real_.allocate(bytes, place);
  }

  std::unique_ptr<Commands> record(std::vector<Dispatch> dispatches) override {
    return std::make_unique<Failing>(*this, real_.record(std::move(dispatches)));
  }

  DeviceInfo described = test_device().info();
  std::atomic<Index> most_bytes = max_elements;
  std::atomic<bool> is_lost = false;

 private:
  struct Failing final : Commands {
    Failing(FailingDriver& driver, std::unique_ptr<Commands> real)
        : driver(driver), real(std::move(real)) {}

    void run() override {
      if (driver.is_lost) fail_for_lost_device(driver.described, "a test");
      real->run();
    }
    std::vector<double> time() override { return real->time(); }

    FailingDriver& driver;
    std::unique_ptr<Commands> real;
  };

  Driver& real_ = *test_device().driver;
};

class GpuTrainingInTrouble : public testing::Test {
 protected:
  GpuTrainingInTrouble() { device.checks_bounds = test_device().checks_bounds.load(); }

  Device device{std::make_unique<FailingDriver>()};
  FailingDriver& driver = static_cast<FailingDriver&>(*device.driver);
  Processor gpu = std::make_shared<GpuBackend>(device, Precision::f32);
};

TEST_F(GpuTrainingInTrouble, ASetThatDoesNotFitIsStreamedToTheSameWeights) {
  driver.described.memory_bytes = 1000;
  SmallRun streamed(gpu, with_momentum(3));
  SmallRun loaded(test_backend(), with_momentum(3));
  expect_same_state(streamed.train(), loaded.train());
  EXPECT_EQ(streamed.data->reads, 3 * streamed.data->size());
  EXPECT_LT(loaded.data->reads, 2 * loaded.data->size());
}

TEST_F(GpuTrainingInTrouble, ASetThatIsRefusedItsMemoryIsStreamed) {
  SmallRun run(gpu, with_momentum(2), 2500 * batch_size);
  driver.most_bytes = static_cast<Index>(run.data->all[0].byte_size()) - 1;
  run.before_update = [&] {
    if (run.loop.updates() == 4) throw std::range_error("enough");
  };
  EXPECT_THROW(run.train(), std::range_error);
  EXPECT_LE(run.data->reads, 5 * batch_size);
}

TEST_F(GpuTrainingInTrouble, AFullMemoryIsAnErrorThatSavesNothing) {
  driver.most_bytes = 0;
  SmallRun run(gpu, with_momentum(1));
  EXPECT_THAT([&] { run.train(); }, ThrowsMessage<Error>(HasSubstr("is out of memory")));
  EXPECT_EQ(run.saved, "");
}

TEST_F(GpuTrainingInTrouble, ALostDeviceLeavesACheckpointThatResumesAnywhere) {
  SmallRun broken(gpu, with_momentum(3));
  broken.before_update = [&] { driver.is_lost = broken.loop.updates() == 4; };
  EXPECT_THAT([&] { broken.train(); }, ThrowsMessage<Error>(HasSubstr("was lost")));
  EXPECT_EQ(broken.checkpoint().optimizer->step, 3);

  SmallRun whole(test_backend(), with_momentum(3));
  whole.train();
  for (const Processor& next : {test_backend(), Processor()}) {
    SmallRun resumed(next, with_momentum(3));
    resumed.loop.restore(broken.checkpoint());
    expect_same_state(resumed.train(), whole, next ? INFINITY : 70);
  }
}

TEST(GpuTraining, ResumesWithinAnEpochFromEitherBackEnd) {
  SmallRun whole(test_backend(), with_momentum(3));
  whole.train();
  for (const Processor& first : {test_backend(), Processor()}) {
    SmallRun stopped(first, with_momentum(3));
    stopped.before_update = [&] {
      if (stopped.loop.updates() == 4) throw std::range_error("enough");
    };
    EXPECT_THROW(stopped.train(), std::range_error);
    EXPECT_EQ(stopped.checkpoint().optimizer->step, 4);
    SmallRun resumed(test_backend(), with_momentum(3));
    resumed.loop.restore(stopped.checkpoint());
    expect_same_state(resumed.train(), whole, first ? INFINITY : 70);
  }
}

TEST(GpuTraining, ARunThatDivergesSavesNoBadWeights) {
  LoopSettings settings = with_momentum(3);
  settings.rate = 1e30F;
  settings.warmup = 1;
  settings.checkpoint_seconds = 0;
  SmallRun run(test_backend(), settings);
  EXPECT_THROW(run.train(), training::Diverged);
  for (const NamedTensor& weight : run.checkpoint().trainable) {
    const auto is_finite = [](float x) { return std::isfinite(x); };
    EXPECT_TRUE(std::ranges::all_of(weight.tensor.values<float>(), is_finite)) << weight.name;
  }
}

}  // namespace
}  // namespace skerry::gpu
