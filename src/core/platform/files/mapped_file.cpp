#include "core/platform/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "core/base/error.h"

namespace skerry {
namespace {

constexpr std::size_t max_piped_bytes = std::size_t{2} << 30;

/// Large files stay open for `read`, but far fewer than a process may have.
constexpr std::size_t least_open_bytes = 1 << 20;
constexpr int most_open_files = 64;
std::atomic<int> open_files = 0;

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

[[noreturn]] void cannot_read(const std::filesystem::path& path) {
  const int code = errno;
  if (code == ENOENT) fail("'{}' does not exist; check the path", path.string());
  fail("cannot read '{}': {}", path.string(), std::strerror(code));
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that nobody writes to would hang.
  Descriptor descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (descriptor.number < 0 || fstat(descriptor.number, &status) != 0) cannot_read(path);
  require(!S_ISDIR(status.st_mode), "'{}' is a folder; give a file", path.string());

  auto file = std::make_shared<MappedFile>();
  if (S_ISFIFO(status.st_mode)) {
    fcntl(descriptor.number, F_SETFL, 0);
    std::array<char, 65536> chunk{};
    while (const ssize_t count = ::read(descriptor.number, chunk.data(), chunk.size())) {
      if (count < 0 && errno != EINTR) cannot_read(path);
      if (count > 0) file->piped_.append(chunk.data(), count);
      require(file->piped_.size() <= max_piped_bytes,
              "the pipe '{}' holds over 2 GiB; save it as a file", path.string());
    }
    file->bytes_ = std::as_bytes(std::span(file->piped_));
    return file;
  }
  require(S_ISREG(status.st_mode), "'{}' is a device or a socket; give a file", path.string());
  if (const auto size = static_cast<std::size_t>(status.st_size); size > 0) {
    const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.number, 0);
    if (start == MAP_FAILED) cannot_read(path);  // NOLINT(performance-no-int-to-ptr)
    file->bytes_ = {static_cast<const std::byte*>(start), size};
    file->mapped_ = true;
    if (size >= least_open_bytes && open_files < most_open_files) {
      ++open_files;
      file->descriptor_ = std::exchange(descriptor.number, -1);
    }
  }
  return file;
}

MappedFile::~MappedFile() {
  if (mapped_) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  if (descriptor_ < 0) return;
  close(descriptor_);
  --open_files;
}

bool MappedFile::read(std::span<const std::byte> part, std::byte* out) const {
  while (descriptor_ >= 0 && !part.empty()) {
    const ssize_t count = pread(descriptor_, out, part.size(), part.data() - bytes_.data());
    require(count != 0, "a file became shorter while it was being read");
    if (count < 0 && errno != EINTR) fail("cannot read a file: {}", std::strerror(errno));
    if (count < 0) continue;
    part = part.subspan(count);
    out += count;
  }
  return descriptor_ >= 0;
}

void MappedFile::evict(std::span<const std::byte> part) const {
  if (!mapped_ || part.empty()) return;
  const std::size_t lead = (part.data() - bytes_.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
}

}  // namespace skerry
