#pragma once

#include <string>
#include <unordered_map>

#include "data/dataset.h"

namespace skerry {

/// Finds the files of a data set by what a table calls them: with any part of their path, with
/// either kind of slash, in any letter case, and with or without their extension.
class FileIndex {
 public:
  struct File {
    std::string path;  ///< Absolute
    Index first = 0;   ///< Its samples
    Index count = 0;
  };

  explicit FileIndex(const Dataset& data);

  const std::vector<File>& files() const { return files_; }

  /// The numbers of the files that `name` matches best.
  std::vector<std::size_t> find(std::string_view name) const;

 private:
  std::vector<File> files_;
  /// By the ends of their paths in lower case, from the bare name to the whole path.
  std::unordered_map<std::string, std::vector<std::size_t>> by_ending_;
  bool by_folder_ = false;
};

}  // namespace skerry
