#pragma once

#include "tools/commands/common/options.h"
#include "tools/commands/common/report.h"
#include "tools/commands/scoring/scores.h"

namespace skerry {

struct RunOptions : ModelOptions {
  static constexpr Index default_top = 5;

  std::filesystem::path labels;
  std::optional<Index> top;
  std::filesystem::path output_folder;
};

Schema schema_of(RunOptions& options);

struct RankedClass {
  Index index = 0;
  double score = 0;  ///< A probability, except for `ScoreKind::integers`
};

struct OutputSummary {
  ValueInfo value;  ///< An axis that varies between samples has a negative size
  Index count = 0;  ///< Of elements
  Index nans = 0;

  /// Over the numbers that are not NaN. Absent if there are none.
  struct Statistics {
    double min = 0;
    double max = 0;
    double mean = 0;
  };
  std::optional<Statistics> statistics;

  std::vector<std::string> first_values;
};

struct WrittenFile {
  std::string path;
  ValueInfo value;
};

struct RunResult {
  /// For a classifier there is one item for each sample, with `top`. For any other model there is
  /// one for each input file, with `outputs`.
  struct Item {
    std::string input;
    std::vector<RankedClass> top;  ///< Empty if the scores hold NaN or infinity
    std::vector<OutputSummary> outputs;
  };
  std::string path;
  std::vector<Item> items;

  std::optional<ScoreKind> scores;  ///< Absent unless the model is a classifier
  std::vector<std::string> labels;  ///< One for each class, or none
  std::vector<WrittenFile> files;
  RunConditions conditions;
};

void write_text(const RunResult& result, const Style& style, Sink out);
void write_json(const RunResult& result, Sink out);
void write_page(const RunResult& result, Page& page);

/// Runs a model on every sample. It ranks the classes of a classifier, and summarizes the outputs
/// of any other model.
RunResult run(const RunOptions& options, Progress& progress);

}  // namespace skerry
