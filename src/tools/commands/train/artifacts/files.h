#pragma once

#include "tools/commands/files/output_folder.h"
#include "train/artifacts/checkpoint.h"
#include "train/loop/loop.h"

namespace skerry {

/// ONNX Runtime's training artifacts in memory. The graphs do not refer to their files.
struct ArtifactFiles {
  Model training;
  Model eval;
  std::optional<Model> optimizer;
  Checkpoint checkpoint;
};

/// Whether `path` is a folder, a zip archive, or a training graph beside its checkpoint.
bool names_artifacts(const std::filesystem::path& path);

/// The paths of all files of the artifacts. Some may not exist.
std::vector<std::filesystem::path> artifact_paths(const std::filesystem::path& path);

/// Finds the training graph by the end of its name, in any subfolder, and the other files by the
/// same prefix beside it.
ArtifactFiles open_artifacts(const std::filesystem::path& path);

/// Replaces the artifacts whose paths start with `stem`. `files` has the contents by the rest of
/// the name.
void write_artifacts(const std::filesystem::path& stem,
                     const std::map<std::string, std::string>& files, InputFiles inputs,
                     Progress& progress);

// Artifacts hold their loss in the graph. If they also fix the batch size, that loss would count
// the samples that only pad the last batch.

/// Makes `problem`, whose graphs take `batch` samples, train on a last batch that is shorter. The
/// graphs are rewritten to take any batch size if possible. Otherwise the batch is padded with
/// other samples, which the loss then ignores.
void use_last_batch(training::TrainingSetup& problem, Index batch, const EngineOptions& options);

/// Drops the samples that do not fill a whole batch, as Skerry 0.1 did.
std::shared_ptr<const BatchSource> whole_batches(std::shared_ptr<const BatchSource> source,
                                                 Index batch);

}  // namespace skerry
