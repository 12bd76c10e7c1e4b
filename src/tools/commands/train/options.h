#pragma once

#include <functional>

#include "tools/commands/common/options.h"
#include "train/loop/loop.h"

namespace skerry {

/// `inputs` are the training data.
struct TrainOptions : ModelOptions {
  std::filesystem::path truth;  ///< May be empty for a folder of class folders
  Strings test_inputs;
  std::filesystem::path test_truth;
  std::filesystem::path labels;
  std::filesystem::path config;  ///< VLab's, which names the data for training artifacts

  /// If set, gives the place of each file that the config names.
  void (*relocate)(std::filesystem::path&) = nullptr;

  std::string loss;         ///< Empty to choose one
  std::string loss_output;  ///< Empty for a model's only output
  Strings freeze;
  Strings only;
  bool reinit = false;
  bool new_head = false;

  training::SettingTexts settings;  ///< Only those that were given

  std::filesystem::path output;  ///< A folder
  bool resume = false;
  bool overwrite = false;

  /// If set, gets all finished epochs whenever another has been saved.
  std::function<void(const std::vector<training::Epoch>&)> after_epoch;

  /// Sets the flag `--NAME`, which is no path, from the text that the user gave: "true" or "false"
  /// for one that takes no value. Throws if that makes no sense.
  void set(const std::string& name, const std::string& text);
};

}  // namespace skerry
