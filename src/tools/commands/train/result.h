#pragma once

#include "tools/commands/common/conditions.h"
#include "tools/commands/common/report.h"
#include "train/loop/loop.h"

namespace skerry {

struct TrainResult {
  std::filesystem::path path;    ///< Empty for a model that came as bytes
  std::filesystem::path output;  ///< The folder
  std::string loss;
  Index samples = 0;
  Index test_samples = 0;
  training::LoopSettings settings;
  std::vector<std::pair<std::string, Shape>> parameters;
  int threads = 0;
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

}  // namespace skerry
