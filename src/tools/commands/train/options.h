#pragma once

#include <functional>

#include "tools/commands/common/options.h"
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
  bool keeps_data = false;  ///< On the board that trains

  /// If set, gets all finished epochs whenever another has been saved.
  std::function<void(const std::vector<training::Epoch>&)> after_epoch;
};

Schema schema_of(TrainOptions& options);

}  // namespace skerry
