#pragma once

#include <set>
#include <string>
#include <string_view>

#include "tools/commands/common/batches.h"
#include "tools/commands/files/output_folder.h"
#include "tools/commands/files/spool.h"
#include "tools/commands/run/command.h"

namespace skerry {

/// Makes names for the files of one folder out of any text. They hold no path, are not hidden, need
/// no quotes in a shell, and differ even where letter case does not count.
class FileNames {
 public:
  /// `suffix`, such as ".npy", is taken as it is.
  std::string claim(std::string_view name, std::string_view suffix);

 private:
  std::set<std::string> taken_;
};

/// Saves a model's outputs as `.npy` files: one for each output, or one for each batch if the
/// output's shape varies. That is known only after the last batch, so until then the values are
/// kept in a temporary file.
class OutputFiles {
 public:
  OutputFiles(OutputFolder folder, const ModelInfo& model);

  void add(const Batch& batch);

  /// Until this is called, no file appears and none is replaced.
  std::vector<WrittenFile> commit(Progress& progress);

 private:
  /// An output of one batch, or one tensor of it if it is a sequence.
  struct Part {
    Index sample = 0;
    Index item = -1;  ///< Its position in a sequence
    DType dtype = DType::undefined;
    Shape shape;
    Spool::Range bytes;
    std::vector<std::string> strings;
  };
  struct Output {
    std::string name;
    std::vector<Part> parts;
    JoinedShape joined;
    bool all_tensors = true;  ///< No sequence and no empty optional
  };
  struct File {
    WrittenFile written;
    Shape shape;
    std::span<const Part> parts;
  };

  Part set_aside(const Tensor& tensor, Index sample, Index item = -1);
  std::vector<File> plan(Progress& progress) const;
  void write(const File& file, const std::filesystem::path& path) const;

  OutputFolder folder_;
  Spool spool_;
  std::vector<Output> outputs_;
  Index samples_ = 0;
  Index batches_ = 0;
};

}  // namespace skerry
