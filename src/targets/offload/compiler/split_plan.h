#pragma once

#include <nlohmann/json_fwd.hpp>

#include "targets/offload/analysis.h"
#include "targets/target.h"

namespace skerry::offload {

/// One part of a run. It is all that lies between its inputs and its outputs, which are named as
/// the model's values are, in `printable` form.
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
  std::uint32_t model_crc = 0;  ///< Of model.qdq.onnx

  /// Tells the model that was given to the compiler from others: see `fingerprint`.
  std::string source;

  std::vector<Stage> stages;
  Analysis analysis;
};

/// The same for a model's graph and weights however it was loaded, before any pass.
std::string fingerprint(const Model& model);

std::string plan_text(const SplitPlan& plan);

SplitPlan plan_from(const Target& target, const nlohmann::ordered_json& json);

}  // namespace skerry::offload
