#include "core/platform/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <utility>

#include <cerrno>
#include "core/base/error.h"

namespace skerry {
namespace {

constexpr std::size_t max_piped_bytes = std::size_t{2} << 30;

/// Large files stay open for `read`. Their count is kept far below the limit for a process.
constexpr std::size_t least_open_bytes = 1 << 20;
constexpr int most_open_files = 64;
std::atomic<int> open_files = 0;

[[noreturn]] void cannot_read(const std::filesystem::path& path) {
  const int code = errno;
  if (code == ENOENT) fail("'{}' does not exist; check the path", path.string());
  fail("cannot read '{}': {}", path.string(), std::strerror(code));
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that nobody writes to would hang.
  File source(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!source || fstat(source.descriptor(), &status) != 0) cannot_read(path);
  require(!S_ISDIR(status.st_mode), "'{}' is a folder; give a file", path.string());

  auto file = std::make_shared<MappedFile>();
  if (S_ISFIFO(status.st_mode)) {
    fcntl(source.descriptor(), F_SETFL, 0);
    const bool is_read = source.read_to_end([&](std::string_view piece) {
      file->piped_ += piece;
      require(file->piped_.size() <= max_piped_bytes,
              "the pipe '{}' holds over 2 GiB; save it as a file", path.string());
    });
    if (!is_read) cannot_read(path);
    file->bytes_ = std::as_bytes(std::span(file->piped_));
    return file;
  }
  require(S_ISREG(status.st_mode), "'{}' is a device or a socket; give a file", path.string());
  if (const auto size = static_cast<std::size_t>(status.st_size); size > 0) {
    const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, source.descriptor(), 0);
    if (start == MAP_FAILED) cannot_read(path);  // NOLINT(performance-no-int-to-ptr)
    file->bytes_ = {static_cast<const std::byte*>(start), size};
    file->mapped_ = true;
    if (size >= least_open_bytes && open_files < most_open_files) {
      ++open_files;
      file->file_ = std::move(source);
    }
  }
  return file;
}

MappedFile::~MappedFile() {
  if (mapped_) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  if (file_) --open_files;
}

bool MappedFile::read(ByteSpan part, std::byte* out) const {
  if (!file_) return false;
  if (file_.read_at(part.data() - bytes_.data(), {out, part.size()})) return true;
  require(errno != ENODATA, "a file became shorter while it was being read");
  fail("cannot read a file: {}", last_error());
}

void MappedFile::evict(ByteSpan part) const {
  if (!mapped_ || part.empty()) return;
  const std::size_t lead = (part.data() - bytes_.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
}

}  // namespace skerry
