#pragma once

#include "core/onnx/onnx_overridable.h"
#include "core/runtime/engine.h"
#include "core/runtime/recent.h"
#include "tools/commands/files/model_files.h"

namespace skerry {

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
