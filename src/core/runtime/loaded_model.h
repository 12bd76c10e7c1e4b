#pragma once

#include "core/onnx/onnx.h"
#include "core/runtime/engine.h"
#include "core/runtime/recent.h"

namespace skerry {

/// Opens a folder that `skerry compile` wrote. tools/extensions defines it for the full library,
/// and core/runtime/standalone has it throw in skerry::core.
std::shared_ptr<const Runnable> open_folder(const std::filesystem::path& folder,
                                            const EngineOptions& options);

/// What a session runs: a model, and other compilations of it for callers who feed a value in place
/// of an initializer. Several threads may use it at once.
class LoadedModel {
 public:
  /// Also takes a folder that `compile` wrote.
  LoadedModel(const ModelSource& source, EngineOptions options);

  /// With every initializer as a constant.
  const std::shared_ptr<const Runnable>& plain() const { return plain_; }

  const std::vector<OverridableInput>& overridable() const { return overridable_.inputs; }

  /// The model whose further inputs are the overridable ones for which `is_fed` holds. The first
  /// call for each choice compiles it.
  std::shared_ptr<const Runnable> taking(FunctionRef<bool(const std::string&)> is_fed) const;

 private:
  struct Variant {
    std::vector<const OverridableInput*> fed;
    std::shared_ptr<const Runnable> model;
  };

  EngineOptions options_;
  Overridable overridable_;
  std::shared_ptr<const Runnable> plain_;
  mutable Recent<Variant> variants_;
};

}  // namespace skerry
