#include "core/platform/files/blob.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include <cstdlib>
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/files/mapped_file.h"

namespace skerry {
namespace {

/// A page fault makes Linux map this many bytes around the one that was read.
constexpr std::size_t fault_window = 64 << 10;
constexpr std::size_t max_resident_windows = 32;
constexpr std::size_t max_bytes_in_memory = 256 << 10;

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
  std::shared_ptr<const MappedFile> file;
  std::atomic<std::size_t> last_window = 0;
  std::atomic<std::size_t> windows = 0;
};

Blob Blob::map(const std::filesystem::path& path) {
  Blob blob;
  blob.mapping_ = std::make_shared<Mapping>();
  blob.mapping_->file = MappedFile::open(path);
  blob.bytes_ = blob.mapping_->file->bytes();
  return blob;
}

Blob Blob::slice(ByteSpan part) const {
  Blob blob = *this;
  blob.bytes_ = part;
  return blob;
}

void Blob::copy(ByteSpan part, std::byte* out) const {
  if (mapping_ && mapping_->file->read(part, out)) return;
  std::ranges::copy(part, out);
  done_with(part);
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
  if (!mapping_ || mapping_->file->bytes().size() <= max_resident_windows * fault_window) return;
  const auto start = reinterpret_cast<std::uintptr_t>(part.data());
  const std::size_t first = start / fault_window;
  const std::size_t last = (start + part.size()) / fault_window;
  const std::size_t fresh = last - first + (mapping_->last_window.exchange(last) != first ? 1 : 0);
  if (mapping_->windows.fetch_add(fresh) + fresh > max_resident_windows) done_with_all();
}

void Blob::done_with_all() const {
  if (!mapping_) return;
  mapping_->windows = 0;
  mapping_->file->evict(mapping_->file->bytes());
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

Blob BlobWriter::finish() {
  if (file_) return Blob::map(file_.path());
  const auto owner = std::make_shared<std::string>(std::move(memory_));
  return Blob(std::as_bytes(std::span(*owner)), owner);
}

}  // namespace skerry
