#pragma once

// A compiled folder holds plan.json, the model that was compiled, and the target's files in build/.

#include <filesystem>

#include "core/runtime/engine.h"
#include "targets/target.h"

namespace skerry {

inline constexpr const char* plan_file = "plan.json";
inline constexpr const char* compiled_model_file = "model.qdq.onnx";

/// A compiled folder that is ready to run, for any target.
class CompiledModel : public Runnable {
 public:
  virtual const Target& target() const = 0;
  virtual int threads() const { return 1; }
};

/// The text of the folder's plan.json, which may be damaged or of a newer format. Empty if there is
/// none, or if another program wrote it.
std::string plan_in(const std::filesystem::path& folder);

/// Null unless `path` is a compiled folder.
const Target* compiled_target(const std::filesystem::path& path);

std::shared_ptr<const CompiledModel> open_compiled_folder(const std::filesystem::path& folder,
                                                          const EngineOptions& options,
                                                          Device device);

}  // namespace skerry
