// Training through the public headers alone.
#include "skerry/train.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "skerry/session.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

class Training : public testing::Test {
 protected:
  /// Dark images are class 0, and bright ones class 1.
  Training() {
    std::vector<float> pixels;
    std::vector<std::int64_t> classes;
    for (int i = 0; i < 8; ++i) {
      pixels.insert(pixels.end(), image_size, static_cast<float>(i % 2));
      classes.push_back(i % 2);
    }
    options.data = {{Tensor::of({8, 1, 28, 28}, pixels)}, Tensor::of({8}, classes)};
    options.flags = {{"epochs", "8"}, {"batch-size", "4"}, {"new-head", "true"}, {"threads", "1"}};
  }
  void TearDown() override { fs::remove_all(folder); }

  static constexpr int image_size = 28 * 28;
  const fs::path model = "tests/data/fashion.onnx";
  const fs::path folder =
      fs::temp_directory_path() / ("skerry-train-test-" + std::to_string(getpid()));
  TrainingOptions options;
};

TEST_F(Training, LearnsFromTensorsAndWritesAModelThatRuns) {
  options.test_data = options.data;
  const std::vector<TrainingEpoch> epochs = train(model, folder, options);
  ASSERT_EQ(epochs.size(), 8U);
  EXPECT_LT(epochs.back().train_loss, epochs.front().train_loss);
  EXPECT_EQ(epochs.back().test_accuracy, 1.0);

  const std::vector inputs = {Tensor::of({1, 1, 28, 28}, std::vector(image_size, 1.0F))};
  const Tensor scores = Session(folder / "model.onnx").run(inputs)[0];
  ASSERT_EQ(scores.size(), 2);
  EXPECT_GT(scores.values<float>()[1], scores.values<float>()[0]);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 3);
}

TEST_F(Training, ACallbackCanStopARunThatThenResumes) {
  const double whole = train(model, folder / "whole", options).back().train_loss;
  options.on_progress = [](std::string_view task, std::int64_t done, std::int64_t /*total*/) {
    if (task.starts_with("Epoch 2") && done > 0) throw std::range_error("enough");
  };
  EXPECT_THROW(train(model, folder / "parts", options), std::range_error);
  options.on_progress = {};
  options.flags["resume"] = "true";
  EXPECT_EQ(train(model, folder / "parts", options).back().train_loss, whole);
}

TEST_F(Training, AnUnknownFlagIsAnError) {
  options.flags["epoch"] = "1";
  EXPECT_THAT([&] { train(model, folder, options); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("no setting 'epoch'")));
}

}  // namespace
}  // namespace skerry
