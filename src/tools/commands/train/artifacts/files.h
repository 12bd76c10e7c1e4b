#pragma once

#include "tools/commands/files/output_folder.h"
#include "train/artifacts/checkpoint.h"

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

}  // namespace skerry
