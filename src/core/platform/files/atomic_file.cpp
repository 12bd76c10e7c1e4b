#include "core/platform/files/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "core/base/error.h"

namespace skerry {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  require(path_.has_filename() && !(exists && S_ISDIR(status.st_mode)),
          "'{}' is a folder; give the name of a file to write", path_.string());
  if (exists && !S_ISREG(status.st_mode)) {
    file_ = File(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_) cannot_write();
    return;
  }
  std::error_code error;
  if (exists && fs::is_symlink(path_, error)) {
    if (fs::path target = fs::canonical(path_, error); !error) path_ = std::move(target);
  }
  const fs::path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  fs::create_directories(folder, error);
  require(!error, "cannot make the folder '{}': {}", folder.string(), error.message());

  std::random_device random;
  temporary_ = folder / format(".skerry-{:08x}{:08x}", random(), random());
  // A file without a name leaves nothing behind even if the process is killed.
  if (access("/proc/self/fd", X_OK) == 0) {
    file_ = File(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  }
  unnamed_ = static_cast<bool>(file_);
  if (!unnamed_) {
    file_ = File(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (!file_) cannot_write();
  if (exists) fchmod(file_.descriptor(), status.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!file_.write(bytes)) cannot_write();
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (fdatasync(file_.descriptor()) != 0 && errno != EINVAL) cannot_write();
  if (unnamed_ && linkat(AT_FDCWD, file_.path().c_str(), AT_FDCWD, temporary_.c_str(),
                         AT_SYMLINK_FOLLOW) != 0) {
    cannot_write();
  }
  if (rename(temporary_.c_str(), path_.c_str()) != 0) cannot_write();
  temporary_.clear();
}

void AtomicFile::cannot_write() const {
  const std::string cause = last_error();
  fail("cannot write '{}': {}", path_.string(), cause);
}

void write_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace skerry
