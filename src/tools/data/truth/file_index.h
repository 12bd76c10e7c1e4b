#pragma once

#include <string>
#include <unordered_map>

#include "tools/data/dataset.h"

namespace skerry {

/// Looks up the files of a data set by the names in a table. A name may have any part of the path,
/// either kind of slash and any letter case, and may lack the extension.
class FileIndex {
 public:
  struct File {
    std::string path;  ///< Absolute
    Index first = 0;   ///< Its samples
    Index count = 0;
  };

  /// How well the folders in a name agree with a file's, the worst first.
  enum class Agreement {
    none,
    renamed,  ///< The data's folder has another name
    moved,    ///< The data's folder has its name, but lies elsewhere
    whole,    ///< Every folder in the name matches
  };

  struct Match {
    std::vector<std::size_t> files;  ///< Several if the name is ambiguous
    Agreement agreement = Agreement::none;
    bool is_namesake = false;       ///< Some file has its base name
    bool names_own_folder = false;  ///< It has the name of the data's folder
  };

  explicit FileIndex(const Dataset& data);

  const std::vector<File>& files() const { return files_; }
  bool has_a_file_a_sample() const { return std::ssize(files_) == samples_; }

  /// The indices of the files whose paths share the longest ending with `name`, even if that is
  /// only the base name.
  std::vector<std::size_t> find(std::string_view name) const;

  /// Like `find`, but the folders must agree too: `train/0.png` does not match `test/0.png`.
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
