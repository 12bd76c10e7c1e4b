#pragma once

#include "core/platform/files/file.h"
#include "tools/commands/files/output_folder.h"
#include "tools/commands/train/command.h"

namespace skerry {

/// The output folder of a training run. It is locked against other runs, and replaces an earlier
/// run only if asked to.
class TrainingOutput {
 public:
  /// Throws if the run would replace what it was not asked to. `options` must outlive it.
  explicit TrainingOutput(const TrainOptions& options);

  /// Makes the folder, keeps other runs out of it from now on, and checks it again.
  void take();

  bool has(const char* name) const;
  bool resumes() const { return options_.resume && has("checkpoint"); }

  /// `fill` writes the whole run as it stands now.
  void replace(FunctionRef<void(const std::filesystem::path& drafts)> fill, Progress& progress);

 private:
  void check() const;
  OutputFolder folder() const;

  const TrainOptions& options_;
  InputFiles inputs_;
  Earlier earlier_;
  FileSet written_;  ///< By this run
  File lock_;        ///< Keeps other runs out of the folder, if that exists
};

}  // namespace skerry
