#pragma once

#include "core/runtime/profile.h"
#include "tools/commands/compile/toolchain.h"

namespace skerry {

struct InspectOptions : DisplayOptions {
  std::filesystem::path model;
  std::map<std::string, Shape> shapes;
  int threads = 1;  ///< The memory is worked out for this many. 0: one for each usable core
  BackendChoice backend;

  /// The compilation to try, if it has a target.
  CompileOptions trial;

  InspectOptions() { trial.settings.bits = quantization::Bits::eight; }
};

Schema schema_of(InspectOptions& options);

struct InspectResult {
  std::string path;
  ModelInfo info;
  ChosenBackend backend;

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
    Placement placement;
  };
  std::optional<Cost> cost;
  std::string problem;  ///< Why there is no `cost`

  const Target* target = nullptr;  ///< Null without `--target`
  TargetFit fit;
};

void write_text(const InspectResult& result, const Style& style, Sink out);
void write_json(const InspectResult& result, Sink out);
void write_page(const InspectResult& result, Page& page);

/// Describes a model, and says how it would fit a target if one is given.
InspectResult inspect(const InspectOptions& options, Progress& progress);

}  // namespace skerry
