#pragma once

// A compiled folder holds plan.json, the model that was compiled, and the target's files in build/.

#include <filesystem>

#include <string>
#include <string_view>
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

/// Whether the target named in `plan`, the text of a plan.json, writes a file of that name in
/// `build/`. If the text is empty or too damaged to name a target, whether any target does.
bool is_build_file(std::string_view name, std::string_view plan);

/// Whether `contents` is exactly the source file of that name that a microcontroller's plan gives.
bool is_unedited_source(const std::string& name, std::string_view contents, std::string_view plan);

}  // namespace skerry
