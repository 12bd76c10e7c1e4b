// The `train` of include/skerry.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/base/text.h"
#include "skerry/train.h"
#include "tools/commands/train/command.h"
#include "tools/data/arrays/npy.h"
#include "tools/data/flag_values.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 8> pixel_flags = {
    "preprocess", "resize", "crop", "scale", "mean", "std", "bgr", "letterbox"};

class Callbacks final : public Progress {
 public:
  explicit Callbacks(const TrainingOptions& options) : options_(options) {}

  void update(std::string_view task, std::int64_t done, std::int64_t total) override {
    if (options_.on_progress) options_.on_progress(task, done, total);
  }
  void note(std::string_view text) override {
    if (options_.on_message) options_.on_message(text, false);
  }
  void warn(std::string_view text) override {
    if (options_.on_message) options_.on_message(text, true);
  }

 private:
  const TrainingOptions& options_;
};

/// Tensors go to files beside the output, so that they are read as the command reads them.
class ArrayFiles {
 public:
  explicit ArrayFiles(fs::path output) : output_(std::move(output)) {}
  ~ArrayFiles() {
    std::error_code error;
    if (!folder_.empty()) fs::remove_all(folder_, error);
  }
  ArrayFiles(const ArrayFiles&) = delete;
  ArrayFiles& operator=(const ArrayFiles&) = delete;

  fs::path path_of(const TrainingArray& array, const std::string& name) {
    if (const auto* path = std::get_if<fs::path>(&array)) return *path;
    require(std::get<Tensor>(array).has_value(), "the tensor for {} has no value", name);
    if (folder_.empty()) {
      std::error_code error;
      fs::create_directories(output_, error);
      std::string pattern = output_ / ".skerry-XXXXXX";
      if (mkdtemp(pattern.data()) == nullptr)
        fail("cannot write into '{}': {}", output_.string(), std::strerror(errno));
      folder_ = pattern;
    }
    const fs::path path = folder_ / (name + ".npy");
    write_npy(path, std::get<Tensor>(array));
    return path;
  }

  Strings paths_of(const std::vector<TrainingArray>& arrays, std::string_view name) {
    Strings paths;
    for (const TrainingArray& array : arrays)
      paths.push_back(path_of(array, format("{}_{}", name, paths.size())));
    return paths;
  }

 private:
  fs::path output_;
  fs::path folder_;
};

void set_flag(TrainOptions& options, const std::string& name, const std::string& text) {
  if (std::ranges::count(pixel_flags, name) > 0) {
    options.data.preprocess.set(name, text);
  } else if (name == "shape") {
    const auto shapes = split(text, " ");
    options.data.shapes = parse_shapes(Strings(shapes.begin(), shapes.end()));
  } else if (name == "config") {
    options.config = text;
  } else if (name == "labels") {
    options.labels = text;
  } else if (name == "threads") {
    options.threads = parse_threads(text);
  } else {
    options.set(name, text);
  }
}

}  // namespace

std::vector<TrainingEpoch> train(const fs::path& model, const fs::path& output,
                                 const TrainingOptions& options) {
  require(!model.empty() && !output.empty(),
          "training needs the path of a model, and a folder for its results");
  TrainOptions all;
  all.model = model;
  all.output = output;
  for (const auto& [name, text] : options.flags) set_flag(all, name, text);
  ArrayFiles files(output);
  all.inputs = files.paths_of(options.data.inputs, "data");
  all.truth = files.path_of(options.data.truth, "data_truth");
  all.test_inputs = files.paths_of(options.test_data.inputs, "test_data");
  all.test_truth = files.path_of(options.test_data.truth, "test_data_truth");
  Callbacks progress(options);
  std::vector<TrainingEpoch> epochs;
  for (const training::Epoch& e : train(all, progress).epochs)
    epochs.push_back(
        {e.train_loss, e.train_accuracy, e.test_loss, e.test_accuracy, e.train_seconds});
  return epochs;
}

}  // namespace skerry
