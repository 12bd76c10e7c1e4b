#pragma once

#include "tools/commands/common/conditions.h"
#include "tools/commands/common/report.h"
#include "tools/commands/scoring/scores.h"

namespace skerry {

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

}  // namespace skerry
