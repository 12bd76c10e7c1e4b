#include "core/platform/files/temporary_folder.h"

#include <cstdlib>

#include "core/base/error.h"
#include "core/platform/files/file.h"

namespace skerry {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  std::string name = absolute(parent) / "skerry-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    const std::string cause = last_error();
    fail("cannot make a folder in '{}': {}; set TMPDIR to another", parent.string(), cause);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace skerry
