#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "core/base/function_ref.h"
#include "core/platform/files/file.h"

namespace skerry {

/// Adds, replaces and removes several files of a folder at one instant. Whenever the process is
/// killed, their paths lead to all the old files or to all the new ones. The folder itself and its
/// other files are not touched, so it may be a working folder or a mount point.
///
/// On a file system without links, such as FAT, each file still changes whole, but one by one.
class FolderChange {
 public:
  /// Makes the folder, waits until no other change of it is open, and tidies up after a killed one.
  explicit FolderChange(std::filesystem::path folder);
  ~FolderChange();
  FolderChange(const FolderChange&) = delete;
  FolderChange& operator=(const FolderChange&) = delete;

  /// `fill` gets an empty, hidden folder, and writes the new files there under their own names.
  /// Its errors are reworded to name the files where they were meant to go.
  void draft(FunctionRef<void(const std::filesystem::path& drafts)> fill) const;

  std::filesystem::path drafts() const { return work_ / "new"; }

  /// Puts the drafts in place, and removes the files of those names.
  void commit(const std::set<std::string>& removed = {}) const;

 private:
  void acquire_lock();
  bool keep_old(const std::set<std::string>& names) const;
  void resolve_links() const;
  void clear() const;

  std::filesystem::path folder_;
  std::filesystem::path work_;
  File lock_;
};

/// The paths, from `folder`, of the files and links in and below it.
std::set<std::string> files_below(const std::filesystem::path& folder);

}  // namespace skerry
