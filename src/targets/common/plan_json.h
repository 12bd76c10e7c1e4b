#pragma once

// The parts of plan.json that all targets share. Only its readers and writers include this, because
// the JSON library is slow to compile.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "core/base/dtype.h"
#include "core/runtime/engine.h"
#include "targets/target.h"

namespace skerry {
namespace plan_json {

using Json = nlohmann::ordered_json;

inline constexpr const char* damaged = "it is damaged or was edited; compile the model again";

/// The whole file: the format's version, the target's name, `members`, and a checksum.
std::string write(const Target& target, const Json& members);

struct Document {
  const Target& target;
  Json json;
};

/// Throws if the text is of a newer format, or if its checksum is wrong. White space does not
/// count.
Document parse(std::string_view text);

DType dtype_named(const std::string& name);

}  // namespace plan_json

/// What `Target::open` gets: a compiled folder whose plan has passed its checksum.
struct StoredFolder {
  const std::filesystem::path& path;
  const plan_json::Json& plan;
  const Target& target;
  const EngineOptions& options;
  Device device;
};

}  // namespace skerry
