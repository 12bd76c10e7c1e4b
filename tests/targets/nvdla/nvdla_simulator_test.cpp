// The simulator against what NVIDIA's runtime, firmware and C model gave for five loadables.

#include <random>
#include <sstream>
#include <thread>

#include "nvdla_support.h"
#include "targets/nvdla/layout.h"

namespace skerry::nvdla {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using NvdlaSimulator = WithSamples;

constexpr std::pair<const char*, const char*> recordings[] = {
    {"lenet_esp", "seven"},         {"lenet", "0_7"},
    {"resnet18_cifar10", "cat_32"}, {"resnet18_cifar10", "cat_32_rgb"},
    {"resnet18_cifar10", "175_4"},  {"stem", "pattern"},
    {"features", "pattern"}};

Tensor dense(const Loadable::TensorDesc& t, const std::string& buffer) {
  Tensor result(DType::i8, {t.c, t.h, t.w});
  unpack_features({t.c, t.h, t.w, t.line_stride, t.surface_stride},
                  reinterpret_cast<const std::int8_t*>(buffer.data()),
                  result.values<std::int8_t>().data());
  return result;
}

std::vector<int> numbers(const Tensor& tensor) {
  const auto values = tensor.values<std::int8_t>();
  return {values.begin(), values.end()};
}

std::vector<int> recorded_output(const std::string& stem) {
  std::istringstream text(sample(stem + ".output.txt"));
  return {std::istream_iterator<int>(text), {}};
}

TEST_F(NvdlaSimulator, GivesEveryRecordedOutputAndCrc) {
  ThreadPool pool(3);
  for (const auto& [model, input] : recordings) {
    const std::string stem = format("{}/{}", model, input);
    SCOPED_TRACE(stem);
    const Simulator simulator(sample(format("{}/model.nvdla", model)));
    std::string table = "op\tc\th\tw\tcrc32\n";
    const auto watch = [&](int task, int op, const Tensor& t) {
      if (task != 0) return;
      table += format("{}\t{}\t{}\t{}\t{:08x}\n", op, t.shape()[1], t.shape()[2], t.shape()[3],
                      crc_of(as_text({t.bytes(), t.byte_size()})));
    };
    const auto buffers = simulator.run_buffers({{sample(stem + ".input.bin")}}, pool, watch);
    EXPECT_EQ(table, sample(stem + ".ops.tsv"));
    EXPECT_EQ(numbers(dense(simulator.outputs().at(0), buffers.at(0))), recorded_output(stem));
  }
}

TEST_F(NvdlaSimulator, RunsWhatWasWrittenBackFromSeveralThreads) {
  ThreadPool pool(2);
  for (const auto& [model, input] : recordings) {
    const std::string stem = format("{}/{}", model, input);
    const Simulator simulator(write(open_sample(model)));
    const Tensor x = dense(simulator.inputs().at(0), sample(stem + ".input.bin"));
    const auto check = [&] {
      EXPECT_EQ(numbers(simulator.run({&x, 1}, pool).at(0)), recorded_output(stem)) << stem;
    };
    const std::jthread first(check), second(check);
  }
}

TEST_F(NvdlaSimulator, PacksNvidiasWeightsBackToTheSameBytes) {
  Opened file = open_sample("lenet_esp");
  const WeightLayout layout = {50, 20, 5, 5};
  const auto blob = std::ranges::find(file.blobs, static_cast<std::size_t>(layout.bytes()),
                                      [](const Loadable::Blob& b) { return b.data.size(); });
  ASSERT_NE(blob, file.blobs.end());
  const auto weights = unpack_weights(layout, reinterpret_cast<std::int8_t*>(blob->data.data()));
  EXPECT_EQ(pack_weights(layout, weights), blob->data);
}

TEST_F(NvdlaSimulator, SaysWhatIsWrongWithAnInput) {
  ThreadPool pool(1);
  const Simulator simulator(sample("lenet/model.nvdla"));
  const auto run = [&](const std::vector<Tensor>& inputs) {
    return [&, inputs] { simulator.run(inputs, pool); };
  };
  EXPECT_THAT(run({}), ThrowsMessage<Error>(HasSubstr("takes 1 inputs, but got 0")));
  EXPECT_THAT(run({Tensor::zeros(DType::u8, {28, 28})}),
              ThrowsMessage<Error>(HasSubstr("'data' is int8 [1, 1, 28, 28], but got uint8")));
  EXPECT_THAT(run({Tensor::zeros(DType::i8, {28, 27})}),
              ThrowsMessage<Error>(HasSubstr("but got int8 [28, 27]")));
  EXPECT_THAT([&] { simulator.run_buffers({{std::string(784, 0)}}, pool); },
              ThrowsMessage<Error>(HasSubstr("takes 6272 bytes, but got 784")));
}

TEST_F(NvdlaSimulator, RefusesEveryFileThatIsCutOff) {
  const std::string whole = sample("features/model.nvdla");
  // The last few bytes may be padding.
  for (std::size_t size = 0; size + 8 < whole.size(); size += 7)
    ASSERT_THAT(verdict(whole.substr(0, size)), HasSubstr("cut off")) << size;
}

TEST_F(NvdlaSimulator, NeedsNoIdentifierButKnowsOtherFiles) {
  EXPECT_EQ(verdict(sample("features/model.nvdla").replace(4, 4, 4, '\0')), "accepted");
  EXPECT_THAT(verdict(sample("stem/pattern.output.txt")), HasSubstr("it is not an NVDLA loadable"));
}

TEST_F(NvdlaSimulator, RunsOrRefusesDamagedFiles) {
  ThreadPool pool(1);
  std::mt19937 random(1);
  int ran = 0, refused = 0;
  for (const char* model : {"features", "resnet18_cifar10"}) {
    Opened file = open_sample(model);
    const std::string whole = write(file);
    // Most of a file is weights and empty slots, where damage would go unseen.
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < 2000; ++i) places.insert(places.end(), {i, whole.size() - 1 - i});
    for (const Loadable::Blob& blob : file.blobs) {
      const std::size_t start = whole.find(blob.data);
      for (std::size_t i = 0; i < blob.data.size() && blob.interface != Interface::none; ++i) {
        if (blob.data[i] != 0) places.insert(places.end(), {start + i, start + i + 1});
      }
    }
    for (int trial = 0; trial < 400; ++trial) {
      std::string bytes = whole;
      for (int n = 0; n <= trial % 3; ++n) {
        char& byte = bytes[places[random() % places.size()]];
        byte = static_cast<char>(trial % 2 == 0 ? random() : byte ^ 1 << random() % 8);
      }
      try {
        const Simulator simulator(bytes);
        std::vector<std::string> inputs;
        for (const auto& input : simulator.inputs()) inputs.emplace_back(input.size, 3);
        simulator.run_buffers(inputs, pool);
        ++ran;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(ran, 100);
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace skerry::nvdla
