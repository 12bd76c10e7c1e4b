#pragma once

#include <filesystem>
#include <map>

#include "core/base/batch_source.h"
#include "core/base/progress.h"

namespace skerry {

/// The `config.json` of a dAIEdge VLab training job.
struct VlabConfig {
  /// Headerless files of samples laid end to end.
  struct Part {
    std::string section;  ///< "input" or "output"
    DType dtype = DType::undefined;
    Shape shape;  ///< Of a sample, perhaps after a batch axis; -1 where it is open
    std::filesystem::path train;
    std::filesystem::path test;  ///< May be empty
  };

  Part input;
  Part truth;

  /// `learning_parameters`, with the values as text.
  std::map<std::string, std::string> parameters;
};

/// The data files are looked for beside the config, then by their base name there, then from the
/// working folder. Throws if one is missing. `relocate` may change each such place first.
VlabConfig read_vlab_config(const std::filesystem::path& path,
                            void (*relocate)(std::filesystem::path&) = nullptr);

struct VlabSamples {
  std::shared_ptr<const BatchSource> train;
  std::shared_ptr<const BatchSource> test;  ///< May be null
};

/// The config's files, mapped, as batches of any size for `input` and then `truth`. The first axis
/// of each counts samples. Unless `classes` is 0, each label is checked to be below it.
VlabSamples open_vlab_samples(const VlabConfig& config, const ValueInfo& input,
                              const ValueInfo& truth, Index classes, Progress& progress);

}  // namespace skerry
