#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/runtime/profile.h"
#include "tools/commands/common/clipping.h"
#include "tools/devices/board_report.h"

// What the commands find. Names are as the model or the user gave them: each format escapes them.

namespace skerry {

/// What a classifier's output holds.
enum class ScoreKind {
  logits,
  log_probabilities,
  probabilities,
  independent,  ///< Each between 0 and 1, with any sum, as after a sigmoid
  integers,     ///< Quantized, with a scale that is not known
};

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

/// What stood in for the chip of a compiled folder.
struct Emulation {
  std::string target;
  bool by_qemu = false;  ///< Else by Skerry itself
};

struct RunResult {
  /// A classifier has one for each sample, with `top`. Any other model has one for each input file,
  /// with `outputs`.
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
  std::vector<ClippedInput> clipped;  ///< Only for a quantized model
  std::optional<Emulation> emulation;
  std::optional<BoardReport> board;  ///< Only from a board
};

struct EvalResult {
  std::string path;
  Index samples = 0;
  Index answers = 0;  ///< One for each sample, or for each place in a map of classes
  Index top1 = 0;     ///< Answers in which the true class has the highest score
  Index top5 = 0;
  Index class_count = 0;  ///< The model's
  ScoreKind scores = ScoreKind::logits;
  std::optional<double> loss;  ///< Mean cross-entropy, where the scores give one

  struct Class {
    std::string label;
    Index samples = 0;
    Index top1 = 0;
    std::string rival;  ///< The wrong class that ranked first most often, if any did
    Index rival_wins = 0;
  };
  std::vector<Class> classes;         ///< Those that have samples
  std::vector<ClippedInput> clipped;  ///< Only for a quantized model
  std::optional<Emulation> emulation;
  std::optional<BoardReport> board;  ///< Only from a board
};

/// An input that Skerry made up, or one that a benchmark was fed.
struct InputShape {
  ValueInfo value;
  bool assumed = false;  ///< The model left sizes open, and the user gave none
};

struct InspectResult {
  std::string path;
  ModelInfo info;

  struct Operator {
    std::string op;
    Index count = 0;
    bool supported = true;
  };
  std::vector<Operator> operators;  ///< The most frequent first, subgraphs included

  Index parameters = 0;
  Index parameter_bytes = 0;

  /// What one run takes.
  struct Cost {
    std::vector<InputShape> inputs;
    int threads = 1;  ///< Each has scratch memory of its own
    Index macs = 0;
    Index weight_bytes = 0;
    Index arena_bytes = 0;
    bool complete = true;  ///< False if these are lower bounds, since later steps depend on data
    std::vector<StepProfile> steps;
  };
  std::optional<Cost> cost;
  std::string problem;  ///< Why there is no `cost`
};

struct BenchResult {
  std::string path;
  std::string cpu;
  std::string isa;
  std::string precision;
  int threads = 0;
  std::vector<InputShape> inputs;

  double load_seconds = 0;
  double first_run_seconds = 0;
  Index runs = 0;
  double min_seconds = 0;
  double median_seconds = 0;
  double p90_seconds = 0;
  double max_seconds = 0;
  double mean_seconds = 0;
  double deviation_seconds = 0;  ///< The standard one, of the runs
  Index peak_memory_bytes = 0;

  /// A layer, or the sum of several.
  struct Work {
    Index layers = 0;
    Index macs = 0;
    Index bytes = 0;
    double seconds = 0;
    double share_of_time = 0;
    std::optional<double> share_of_peak;  ///< Absent if it has no multiply-adds
  };
  struct Layer {
    StepProfile step;
    Work work;
  };
  struct Sum {
    std::string name;
    Work work;
  };
  struct Breakdown {
    double peak_macs = 0;  ///< A second, on all threads
    std::vector<Layer> layers;
    std::vector<Sum> operators;  ///< The slowest first
    std::vector<Sum> kernels;    ///< The same
    Work total;
  };
  std::optional<Breakdown> profile;
  BoardReport board;
};

}  // namespace skerry
