// Replaces several files atomically. No system call does that, so for a moment all of them are
// reached through one symbolic link, which a single rename can switch:
//
// 1. The old files get hard links in WORK/old, the new ones lie in WORK/new, and WORK/now is a
//    symbolic link to `old`.
// 2. Each file is replaced by a symbolic link to WORK/now/NAME. No reader sees a difference.
// 3. One rename points `now` to `new`. This is the change.
// 4. Each link is replaced by the file that it leads to.
//
// After a kill at any point, step 4 alone restores a folder of plain files.

#include "core/platform/files/folder_change.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/platform/files/paths.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr const char* work_name = ".skerry-change";

[[noreturn]] void cannot_write(const fs::path& folder, std::string_view cause) {
  fail("cannot write files in '{}': {}; choose another folder", folder.string(), cause);
}

bool is_same_file(const File& file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.descriptor(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

FolderChange::FolderChange(fs::path folder)
    : folder_(std::move(folder)), work_(folder_ / work_name) {
  try {
    fs::create_directories(folder_);
    acquire_lock();
    resolve_links();
    clear();
    fs::create_directory(drafts());
  } catch (const fs::filesystem_error& error) {
    cannot_write(folder_, error.code().message());
  }
}

FolderChange::~FolderChange() {
  try {
    resolve_links();
    clear();
    unlink((work_ / "lock").c_str());
    rmdir(work_.c_str());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next change tidies up
  }
}

void FolderChange::acquire_lock() {
  const fs::path path = work_ / "lock";
  // The holder removes the lock as it leaves, so each try opens it anew.
  while (true) {
    if (mkdir(work_.c_str(), 0777) != 0 && errno != EEXIST) cannot_write(folder_, last_error());
    // Tidying up through a link would remove files elsewhere.
    if (fs::is_symlink(work_)) cannot_write(folder_, format("its '{}' is a link", work_name));
    File lock(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (!lock && errno != ENOENT) cannot_write(folder_, last_error());
    if (lock && lock.try_lock() && is_same_file(lock, path)) {
      lock_ = std::move(lock);
      return;
    }
    lock = File();
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void FolderChange::draft(FunctionRef<void(const fs::path&)> fill) const {
  try {
    fill(drafts());
  } catch (const Error& error) {
    const std::string hidden = format("/{}/new", work_name);
    std::string text = error.what();
    if (text.find(hidden) == text.npos) throw;
    for (std::size_t at = 0; (at = text.find(hidden)) != text.npos;) text.erase(at, hidden.size());
    fail("{}", text);
  } catch (const fs::filesystem_error& error) {
    cannot_write(folder_, error.code().message());
  }
}

void FolderChange::commit(const std::set<std::string>& removed) const try {
  const std::set<std::string> added = files_below(drafts());
  for (const std::string& name : added) {
    fs::create_directories((folder_ / name).parent_path());
    const fs::file_status old = fs::symlink_status(folder_ / name);
    require(!fs::is_directory(old), "'{}' is a folder, but a file is to go there; move it",
            (folder_ / name).string());
    std::error_code unsupported;
    if (fs::is_regular_file(old) && !fs::is_symlink(drafts() / name))
      fs::permissions(drafts() / name, old.permissions(), unsupported);
  }
  std::set<std::string> names = added;
  names.insert(removed.begin(), removed.end());
  if (names.size() < 2 || !keep_old(names)) {
    for (const std::string& name : added) fs::rename(drafts() / name, folder_ / name);
    for (const std::string& name : removed) fs::remove(folder_ / name);
    return;
  }
  const fs::path now = fs::canonical(work_) / "now";
  const auto point = [&](const fs::path& link, const fs::path& target) {
    fs::create_symlink(target, work_ / "next");
    fs::rename(work_ / "next", link);
  };
  for (const std::string& name : names) {
    const fs::path place = folder_ / name;
    point(place, (now / name).lexically_relative(fs::canonical(place.parent_path())));
  }
  point(now, "new");
  resolve_links();
} catch (const fs::filesystem_error& error) {
  cannot_write(folder_, error.code() == std::errc::cross_device_link
                            ? "a folder in it lies on another file system"
                            : error.code().message());
}

/// Step 1. False if the file system has no links.
bool FolderChange::keep_old(const std::set<std::string>& names) const {
  std::error_code refused;
  fs::create_directory_symlink("old", work_ / "now", refused);
  if (!refused) fs::create_hard_link(work_ / "lock", work_ / "trial", refused);
  for (const std::string& name : names) {
    const fs::path place = folder_ / name;
    const fs::path kept = work_ / "old" / name;
    if (refused || !is_there(place)) continue;
    fs::create_directories(kept.parent_path());
    if (fs::is_symlink(place)) {
      fs::create_symlink(fs::absolute(place).parent_path() / fs::read_symlink(place), kept);
      continue;
    }
    // Linux allows no hard link to another user's file.
    if (link(place.c_str(), kept.c_str()) != 0) fs::copy_file(place, kept);
  }
  return !refused;
}

/// Step 4.
void FolderChange::resolve_links() const {
  std::set<std::string> names = files_below(work_ / "old");
  names.merge(files_below(drafts()));
  for (const std::string& name : names) {
    const fs::path place = folder_ / name;
    const fs::path current = work_ / "now" / name;
    std::error_code no_link;
    if (!fs::read_symlink(place, no_link).native().ends_with(format("{}/now/{}", work_name, name)))
      continue;
    if (!fs::exists(fs::symlink_status(current))) {
      fs::remove(place);
      continue;
    }
    // A reader may be following the link just now, so the file keeps its hidden name too.
    fs::remove(work_ / "next");
    fs::create_hard_link(current, work_ / "next");
    fs::rename(work_ / "next", place);
  }
}

void FolderChange::clear() const {
  for (const char* name : {"now", "next", "trial", "old", "new"}) fs::remove_all(work_ / name);
}

std::set<std::string> files_below(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
    if (entry.is_symlink() || !entry.is_directory())
      names.insert(entry.path().lexically_relative(folder));
  }
  return names;
}

}  // namespace skerry
