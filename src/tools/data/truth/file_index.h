#pragma once

#include <string>
#include <unordered_map>

#include "tools/data/dataset.h"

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

  /// How well the folders in a name agree with a file's, the worst first.
  enum class Fit {
    none,
    renamed,  ///< The data's folder has another name
    moved,    ///< The data's folder has its name, but lies elsewhere
    whole,    ///< All that it has agree
  };

  struct Match {
    std::vector<std::size_t> files;  ///< Several if the name is ambiguous
    Fit fit = Fit::none;
    bool is_namesake = false;       ///< Some file has its base name
    bool names_own_folder = false;  ///< It has the name of the data's folder
  };

  explicit FileIndex(const Dataset& data);

  const std::vector<File>& files() const { return files_; }
  bool has_a_file_a_sample() const { return std::ssize(files_) == samples_; }

  /// The numbers of the files that share the longest ending with `name`, be it only the base name.
  std::vector<std::size_t> find(std::string_view name) const;

  /// Those of them that `name` can stand for. `train/0.png` does not stand for `test/0.png`.
  Match match(std::string_view name) const;

 private:
  Match compare(const std::string& name, std::size_t file) const;

  std::vector<File> files_;
  Index samples_ = 0;
  std::string root_;       ///< The nearest folder that holds them all, with a last slash
  std::string real_root_;  ///< The same, with links followed
  /// By the ends of their paths in lower case, from the bare name to the whole path.
  std::unordered_map<std::string, std::vector<std::size_t>> by_ending_;
  bool by_folder_ = false;
};

}  // namespace skerry
