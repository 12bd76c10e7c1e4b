#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "skerry/api.h"
#include "skerry/error.h"
#include "skerry/tensor.h"

namespace skerry {

/// A file or a folder, or a tensor whose first axis counts samples.
using TrainingArray = std::variant<std::filesystem::path, Tensor>;

struct TrainingData {
  std::vector<TrainingArray> inputs;  ///< One for each input of the model, in its order
  TrainingArray truth;                ///< A folder of class folders needs none
};

struct TrainingOptions {
  TrainingData data;
  TrainingData test_data;  ///< May be left empty

  /// The other flags of `skerry train`, without their dashes:
  /// {"epochs", "5"}, {"only", "fc,layer4"}, {"resume", "true"}.
  std::map<std::string, std::string> flags;

  /// Called often. It may throw to stop the run, which then writes its checkpoint.
  std::function<void(std::string_view task, std::int64_t done, std::int64_t total)> on_progress;

  /// Gets the notes and warnings that the command prints.
  std::function<void(std::string_view text, bool is_warning)> on_message;
};

struct TrainingEpoch {
  double train_loss = 0;
  std::optional<double> train_accuracy;
  std::optional<double> test_loss;
  std::optional<double> test_accuracy;
  double train_seconds = 0;
};

/// As `skerry train`: writes `model.onnx`, `checkpoint` and `report.json` into the folder `output`.
/// Failures throw `Error`.
SKERRY_API std::vector<TrainingEpoch> train(const std::filesystem::path& model,
                                            const std::filesystem::path& output,
                                            const TrainingOptions& options);

}  // namespace skerry
