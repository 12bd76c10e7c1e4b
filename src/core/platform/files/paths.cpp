#include "core/platform/files/paths.h"

#include <glob.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <cstdlib>

#include "core/base/error.h"
#include "core/platform/files/file.h"

namespace skerry {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing);
}

std::filesystem::file_status status_of(const std::filesystem::path& path) {
  std::error_code unknown;
  return status(path, unknown);
}

std::optional<FileIdentity> identity_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

std::vector<fs::path> matching_paths(const fs::path& pattern) {
  glob_t found = {};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string extended_attribute(const fs::path& path, const char* name) {
  std::array<char, 64> text = {};
  const ssize_t size = lgetxattr(path.c_str(), name, text.data(), text.size());
  return size > 0 ? std::string(text.data(), size) : "";
}

void set_extended_attribute(const fs::path& path, const char* name, std::string_view value) {
  lsetxattr(path.c_str(), name, value.data(), value.size(), 0);
}

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const fs::path parent = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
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
