#pragma once

#include "tools/commands/common/options.h"
#include "tools/commands/common/report.h"
#include "tools/commands/scoring/scores.h"

namespace skerry {

struct EvalOptions : ModelOptions {
  DataPath truth;  ///< May be empty for a folder of class folders
  std::filesystem::path labels;
  std::string score_output;  ///< Empty to find it
};

Schema schema_of(EvalOptions& options);

struct EvalResult {
  std::string path;
  Index samples = 0;
  Index answers = 0;  ///< One for each sample, or for each place in a map of classes
  Index top1 = 0;     ///< Answers in which the true class has the highest score
  Index top5 = 0;
  Index class_count = 0;  ///< How many the model has
  ScoreKind scores = ScoreKind::logits;
  std::optional<double> loss;  ///< Mean cross-entropy, where the scores give one

  struct Class {
    std::string label;
    Index samples = 0;
    Index top1 = 0;
    std::string confused_with;  ///< The wrong class that ranked first most often, if any did
    Index confusions = 0;
  };
  std::vector<Class> classes;  ///< Those that have samples
  RunConditions conditions;
};

void write_text(const EvalResult& result, const Style& style, Sink out);
void write_json(const EvalResult& result, Sink out);
void write_page(const EvalResult& result, Page& page);

/// Measures a classifier's accuracy and loss against the truth.
EvalResult eval(const EvalOptions& options, Progress& progress);

/// Finds how a classifier expects its pixels to be scaled. It tries each common scaling on up to
/// `most` labelled images of `options.inputs`, reports their accuracies, and returns the flags of
/// the best. It returns none if the scaling is already known or the images have no classes. Throws
/// if no scaling fits.
std::map<std::string, std::string> fit_scaling(const EvalOptions& options, Index most,
                                               Progress& progress);

}  // namespace skerry
