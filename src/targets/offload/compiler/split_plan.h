#pragma once

#include <nlohmann/json_fwd.hpp>

#include "targets/offload/analysis.h"
#include "targets/target.h"

namespace skerry::offload {

/// One part of a run: all nodes between its inputs and its outputs. Those are given by the names of
/// the model's values, in `printable` form.
struct Stage {
  int subgraph = -1;  ///< Negative if it only converts between float and integers
  bool is_offloaded = false;
  Strings inputs;
  Strings outputs;
  std::string file;
  std::uint32_t file_crc = 0;
};

/// What plan.json holds.
struct SplitPlan {
  const Target* target = nullptr;
  std::uint32_t model_crc = 0;  ///< The checksum of model.qdq.onnx

  /// The `fingerprint` of the model that was given to the compiler.
  std::string source;

  std::vector<Stage> stages;
  Analysis analysis;
};

/// Identifies a model by its graph and weights, however it was loaded. Call it before any pass.
std::string fingerprint(const Model& model);

std::string plan_text(const SplitPlan& plan);

SplitPlan plan_from(const Target& target, const nlohmann::ordered_json& json);

}  // namespace skerry::offload
