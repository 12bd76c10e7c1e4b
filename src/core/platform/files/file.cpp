#include "core/platform/files/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "core/base/error.h"

namespace skerry {
namespace {

/// The result of one `read` or `write`, as `read_some` and `write_some` give it.
std::optional<std::size_t> bytes_moved(ssize_t count) {
  if (count > 0) return count;
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

}  // namespace

std::string last_error() { return std::strerror(errno); }

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open_to_read(const std::filesystem::path& path) {
  return File(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

File File::open_shared_lock(const std::filesystem::path& path) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  // In /tmp, Linux refuses O_CREAT on a file that another user owns.
  File file(open(path.c_str(), flags));
  if (!file) file = File(open(path.c_str(), flags | O_CREAT, 0));
  if (file) fchmod(file.descriptor_, S_IRUSR | S_IRGRP | S_IROTH);
  return file;
}

File File::unnamed_in(const std::filesystem::path& folder) {
  std::string name = folder / ".skerry-XXXXXX";
  File file(mkostemp(name.data(), O_CLOEXEC));
  if (file) unlink(name.c_str());
  return file;
}

File File::in_memory(std::string_view contents) {
  File file(memfd_create("", MFD_CLOEXEC));
  if (!file || !file.write(contents)) fail("cannot make a temporary file: {}", last_error());
  lseek(file.descriptor_, 0, SEEK_SET);
  return file;
}

std::string File::path() const { return format("/proc/self/fd/{}", descriptor_); }

bool File::write(ByteSpan bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

bool File::read_to_end(FunctionRef<void(std::string_view)> use) const {
  std::string piece(std::size_t{1} << 16, '\0');
  while (const ssize_t count = read(descriptor_, piece.data(), piece.size())) {
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) use(std::string_view(piece).substr(0, count));
  }
  return true;
}

bool File::read_at(std::int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count == 0) errno = ENODATA;
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    out = out.subspan(count);
    offset += count;
  }
  return true;
}

std::string File::contents() const {
  std::string text;
  lseek(descriptor_, 0, SEEK_SET);
  read_to_end([&](std::string_view piece) { text += piece; });
  return text;
}

void File::set_nonblocking() const {
  fcntl(descriptor_, F_SETFL, fcntl(descriptor_, F_GETFL) | O_NONBLOCK);
}

std::optional<std::size_t> File::read_some(std::span<char> out) const {
  return bytes_moved(read(descriptor_, out.data(), out.size()));
}

std::optional<std::size_t> File::write_some(std::string_view bytes) const {
  return bytes_moved(::write(descriptor_, bytes.data(), bytes.size()));
}

bool File::try_lock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void File::sync_file_system() const { syncfs(descriptor_); }

Pipe::Pipe() {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", last_error());
  reader = File(ends[0]);
  writer = File(ends[1]);
}

bool wait_for_files(std::span<FileWatch> files, double seconds) {
  std::vector<pollfd> polled;
  for (const FileWatch& file : files)
    polled.push_back({file.descriptor, static_cast<short>(file.for_writing ? POLLOUT : POLLIN)});
  if (poll(polled.data(), polled.size(), static_cast<int>(1000 * seconds)) < 0) return false;
  for (std::size_t i = 0; i < files.size(); ++i) files[i].is_ready = polled[i].revents != 0;
  return true;
}

}  // namespace skerry
