// What the commands do not reach. The rest of the data reader is tested through them, in Python.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "core/base/convert.h"
#include "core/platform/files/atomic_file.h"
#include "tools/data/arrays/array.h"
#include "tools/data/dataset.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  Files() { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  std::string contents(const char* name) const {
    return std::string(as_text(Blob::map(folder / name).bytes()));
  }

  fs::path folder = fs::temp_directory_path() / format("skerry-data-test-{}", getpid());
};

TEST_F(Files, AFileAppearsOnlyWhenCommitted) {
  write_file(folder / "a", "old");
  AtomicFile(folder / "a").write("abandoned");
  AtomicFile file(folder / "a");
  file.write("new");
  file.write("er");
  EXPECT_EQ(contents("a"), "old");
  file.commit();
  EXPECT_EQ(contents("a"), "newer");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Files, SamplesComeInAnyOrder) {
  write_npy(folder / "1.npy", Tensor::of<float>({3, 2}, {0, 1, 2, 3, 4, 5}));
  write_npy(folder / "2.npy", Tensor::of<float>({2}, {6, 7}));
  const ModelInfo model{.inputs = {{"x", DType::f32, std::vector<Dimension>{{-1}, {2}}}}};
  const DataPaths arguments = {{.text = folder}};
  const auto data = open_dataset(arguments, model, {.first_axis_is_samples = true});
  ASSERT_EQ(data->size(), 4);
  EXPECT_EQ(data->fixed_batch_size(), 0);
  const Index samples[] = {2, 3, 0};
  const Tensor batch = data->read(samples)[0];
  EXPECT_EQ(batch.shape(), (Shape{3, 2}));
  EXPECT_THAT(to_ints(batch), testing::ElementsAre(4, 5, 6, 7, 0, 1));
}

TEST_F(Files, ScalarsHaveNoAxisToShareABatch) {
  for (const char* name : {"1.npy", "2.npy"}) write_npy(folder / name, Tensor::of<float>({}, {1}));
  const ModelInfo model{.inputs = {{"x", DType::f32}}};
  const auto data = open_dataset({{.text = folder}}, model, {.first_axis_is_samples = true});
  ASSERT_EQ(data->fixed_batch_size(), 0);
  EXPECT_EQ(data->read_range(1, 1)[0].rank(), 0);
  EXPECT_THAT([&] { data->read_range(0, 2); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("cannot share a batch")));
}

TEST(Preprocess, SurvivesAModelsMetadata) {
  Preprocess steps;
  steps.set("resize", "256");
  steps.set("crop", "200x210");
  steps.set("scale", "1/127.5");
  steps.set("mean", "0.1,0.2,1/3");
  steps.set("bgr", "true");
  Metadata metadata = {{"author", "kept"}, {"skerry.image.std", "9"}};
  write_metadata(steps, metadata);
  EXPECT_EQ(with_metadata({}, metadata), steps);
  EXPECT_EQ(metadata.at("author"), "kept");
}

}  // namespace
}  // namespace skerry
