#pragma once

#include <filesystem>

#include "core/base/error.h"
#include "core/platform/files/file.h"

namespace skerry {

/// Keeps other training runs out of a folder, for as long as it or its process lives. A folder that
/// does not exist is not locked.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder)
      : file_(File::open_to_read(folder / ".")) {
    require(file_.try_lock(),
            "another run is training into '{}'; wait for it, or give another folder",
            folder.string());
  }

 private:
  File file_;
};

}  // namespace skerry
