#pragma once

#include <set>
#include <string>
#include <string_view>

namespace skerry {

/// Whether `name` can start a file's name as it is.
bool is_safe_stem(std::string_view name);

/// Makes names for the files of one folder out of any text. They hold no path, are not hidden, need
/// no quotes in a shell, and differ even where letter case does not count.
class FileNames {
 public:
  /// `suffix`, such as ".npy", is taken as it is.
  std::string claim(std::string_view name, std::string_view suffix);

 private:
  std::set<std::string> taken_;
};

}  // namespace skerry
