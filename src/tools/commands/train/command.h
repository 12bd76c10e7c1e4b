#pragma once

#include <functional>

#include "tools/commands/common/breakdown.h"
#include "tools/commands/common/options.h"
#include "tools/commands/common/report.h"
#include "train/loop/loop.h"
#include "train/model/loss.h"

namespace skerry {

/// Settings of the training loop as checkpoints store them, such as {"batch-size", "64"}.
using SettingTexts = std::map<std::string, std::string>;

/// `settings`, with those in `texts` replaced. Throws for an unknown name or a bad value.
training::LoopSettings with_texts(training::LoopSettings settings, const SettingTexts& texts);
SettingTexts texts_of(training::LoopSettings settings);

/// `inputs` are the training data.
struct TrainOptions : ModelOptions {
  DataPath truth;  ///< May be empty for a folder of class folders
  DataPaths test_inputs;
  DataPath test_truth;
  std::filesystem::path labels;
  std::filesystem::path config;  ///< VLab's, which names the data for training artifacts

  /// On a board, this changes the path of each file that the config names.
  void (*relocate)(std::filesystem::path&) = nullptr;

  std::optional<training::Loss> loss;
  std::string loss_output;  ///< Empty for a model's only output
  Strings freeze;
  Strings only;
  bool reinit = false;
  bool new_head = false;

  SettingTexts settings;  ///< Only those that were given, since a resumed run keeps the others

  std::filesystem::path output;  ///< A folder
  bool resume = false;
  bool overwrite = false;
  bool profile = false;
  bool keeps_data = false;  ///< On the board that trains

  /// If set, gets all finished epochs whenever another has been saved.
  std::function<void(const std::vector<training::Epoch>&)> after_epoch;
};

Schema schema_of(TrainOptions& options);

struct TrainResult {
  std::filesystem::path path;    ///< Empty for a model that came as bytes
  std::filesystem::path output;  ///< The folder
  std::string loss;
  Index samples = 0;
  Index test_samples = 0;
  training::LoopSettings settings;
  std::vector<std::pair<std::string, Shape>> parameters;
  int threads = 0;
  ChosenBackend backend;
  Placement placement;
  std::optional<Breakdown> profile;  ///< Of one update
  std::vector<training::Epoch> epochs;
  Index peak_memory_bytes = 0;
  BoardReport board;

  Index trained_weights() const;

  /// Over the time of the training passes alone.
  double samples_per_second() const;
};

void write_text(const TrainResult& result, const Style& style, Sink out);
void write_json(const TrainResult& result, Sink out);
void write_page(const TrainResult& result, Page& page);

/// Charts of the loss and the accuracy. `link` gives the id of the element that an epoch leads to.
Markup training_curves(const TrainResult& result, FunctionRef<std::string(std::size_t)> link);

/// As `open_backend`, but with tf32 in place of fp16, whose least number many gradients are below.
ChosenBackend open_training_backend(BackendChoice choice, Progress& progress);

/// Trains a model, or resumes a run. It writes `checkpoint`, `report.json` and `model.onnx` into
/// the folder `options.output`.
TrainResult train(const TrainOptions& options, Progress& progress);

}  // namespace skerry
