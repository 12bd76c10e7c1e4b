#pragma once

#include "core/runtime/profile.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/common/report.h"
#include "tools/report/json.h"

namespace skerry {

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

void write_text(const InspectResult& result, const Style& style, Sink out);
void write_json(const InspectResult& result, Sink out);
void write_page(const InspectResult& result, Page& page);

/// What `write_json` writes, for a result that adds to it.
Json json_of(const InspectResult& result);

}  // namespace skerry
