#include "core/platform/files/blob.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/base/error.h"
#include "core/base/text.h"

namespace skerry {
namespace {

/// A page fault makes Linux map this many bytes around the one that was read.
constexpr std::size_t fault_window = 64 << 10;
constexpr std::size_t max_resident_windows = 32;
constexpr std::size_t max_bytes_in_memory = 256 << 10;
constexpr std::size_t max_piped_bytes = std::size_t{2} << 30;

/// Large files stay open for `copy`. Their count is kept far below the limit for a process.
constexpr std::size_t least_open_bytes = 1 << 20;
constexpr int most_open_files = 64;
std::atomic<int> open_files = 0;

Blob blob_of(std::string text) {
  const auto owner = std::make_shared<std::string>(std::move(text));
  return Blob(std::as_bytes(std::span(*owner)), owner);
}

[[noreturn]] void cannot_read(const std::filesystem::path& path) {
  const int code = errno;
  if (code == ENOENT) fail("'{}' does not exist; check the path", path.string());
  fail("cannot read '{}': {}", path.string(), std::strerror(code));
}

Blob read_pipe(const File& pipe, const std::filesystem::path& path) {
  fcntl(pipe.descriptor(), F_SETFL, 0);
  std::string text;
  const bool is_read = pipe.read_to_end([&](std::string_view piece) {
    text += piece;
    require(text.size() <= max_piped_bytes, "the pipe '{}' holds over 2 GiB; save it as a file",
            path.string());
  });
  if (!is_read) cannot_read(path);
  return blob_of(std::move(text));
}

/// /var/tmp is on a disk, where /tmp is often in memory.
std::string temporary_folder() {
  if (const char* folder = std::getenv("TMPDIR"); folder && *folder) return folder;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

[[noreturn]] void cannot_unpack(const std::string& folder, const std::string& cause) {
  fail("cannot unpack it into '{}': {}; set TMPDIR to a folder with room", folder, cause);
}

}  // namespace

struct Blob::Mapping {
  ~Mapping() {
    munmap(const_cast<std::byte*>(bytes.data()), bytes.size());
    if (file) --open_files;
  }

  ByteSpan bytes;
  File file;  ///< Open only if `copy` is to read from it
  std::atomic<std::size_t> last_window = 0;
  std::atomic<std::size_t> windows = 0;
};

Blob Blob::map(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that nobody writes to would hang.
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.descriptor(), &status) != 0) cannot_read(path);
  require(!S_ISDIR(status.st_mode), "'{}' is a folder; give a file", path.string());
  if (S_ISFIFO(status.st_mode)) return read_pipe(file, path);
  require(S_ISREG(status.st_mode), "'{}' is a device or a socket; give a file", path.string());
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) cannot_read(path);  // NOLINT(performance-no-int-to-ptr)
  Blob blob(ByteSpan(static_cast<const std::byte*>(start), size));
  blob.mapping_ = std::make_shared<Mapping>();
  blob.mapping_->bytes = blob.bytes_;
  if (size >= least_open_bytes && open_files < most_open_files) {
    ++open_files;
    blob.mapping_->file = std::move(file);
  }
  return blob;
}

Blob Blob::slice(ByteSpan part) const {
  Blob blob = *this;
  blob.bytes_ = part;
  return blob;
}

void Blob::copy(ByteSpan part, std::byte* out) const {
  if (!mapping_ || !mapping_->file) {
    std::ranges::copy(part, out);
    done_with(part);
  } else if (!mapping_->file.read_at(part.data() - mapping_->bytes.data(), {out, part.size()})) {
    require(errno != ENODATA, "a file became shorter while it was being read");
    fail("cannot read a file: {}", last_error());
  }
}

void Blob::for_each_chunk(FunctionRef<void(std::string_view)> use) const {
  for (ByteSpan rest = bytes_; !rest.empty();) {
    const ByteSpan chunk = rest.first(std::min<std::size_t>(rest.size(), 1 << 20));
    use(as_text(chunk));
    done_with(chunk);
    rest = rest.subspan(chunk.size());
  }
}

void Blob::done_with(ByteSpan part) const {
  if (!mapping_ || mapping_->bytes.size() <= max_resident_windows * fault_window) return;
  const auto start = reinterpret_cast<std::uintptr_t>(part.data());
  const std::size_t first = start / fault_window;
  const std::size_t last = (start + part.size()) / fault_window;
  const std::size_t fresh = last - first + (mapping_->last_window.exchange(last) != first ? 1 : 0);
  if (mapping_->windows.fetch_add(fresh) + fresh > max_resident_windows) done_with_all();
}

void Blob::done_with_all() const {
  if (!mapping_) return;
  mapping_->windows = 0;
  evict(mapping_->bytes);
}

void Blob::evict(ByteSpan part) const {
  if (!mapping_ || part.empty()) return;
  const std::size_t lead = (part.data() - mapping_->bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
}

BlobWriter::BlobWriter(std::size_t size) {
  if (size <= max_bytes_in_memory) return;
  folder_ = temporary_folder();
  std::error_code error;
  if (const auto room = std::filesystem::space(folder_, error).available; !error && room < size) {
    cannot_unpack(folder_, format("it takes {} and {} are free", byte_text(size), byte_text(room)));
  }
  file_ = File::unnamed_in(folder_);
  if (!file_) cannot_unpack(folder_, last_error());
}

void BlobWriter::write(ByteSpan bytes) {
  if (!file_) {
    memory_ += as_text(bytes);
  } else if (!file_.write(bytes)) {
    cannot_unpack(folder_, last_error());
  }
}

Blob BlobWriter::finish() { return file_ ? Blob::map(file_.path()) : blob_of(std::move(memory_)); }

}  // namespace skerry
