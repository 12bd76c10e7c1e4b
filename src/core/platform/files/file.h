#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/function_ref.h"

namespace skerry {

using ByteSpan = std::span<const std::byte>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Why the last call into the system failed on this thread, such as "Permission denied".
std::string last_error();

/// An open file, pipe or folder, which closes with this object. Only the caller can word a useful
/// error, so a failure gives false or an empty `File`, and `last_error` has its cause.
class File {
 public:
  /// Takes ownership of a descriptor. A negative one makes an empty `File`.
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  static File open_to_read(const std::filesystem::path& path);

  /// Opens or creates a file that every user can lock. Child processes inherit it, and its lock.
  static File open_shared_lock(const std::filesystem::path& path);

  /// A temporary file on the disk of `folder`. It has no name, so a killed process leaves nothing.
  static File unnamed_in(const std::filesystem::path& folder);

  /// A file in memory, as a stream for another program. Unlike a pipe it never fills up, so neither
  /// side can block. Throws if it cannot be made.
  static File in_memory(std::string_view contents = "");

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  /// A path that leads to this file within this process, even if the file has no name.
  std::string path() const;

  /// Writes all of `bytes`.
  bool write(ByteSpan bytes) const;
  bool write(std::string_view text) const { return write(std::as_bytes(std::span(text))); }

  /// Passes the rest of the file to `use`, a piece at a time.
  bool read_to_end(FunctionRef<void(std::string_view)> use) const;

  /// Fills all of `out` from `offset` on. It is a failure if the file ends sooner.
  bool read_at(std::int64_t offset, std::span<std::byte> out) const;

  /// All that a regular file holds, as far as it can be read.
  std::string contents() const;

  /// From now on `read_some` and `write_some` never wait.
  void set_nonblocking() const;

  /// These give the count of bytes moved, which may be 0, or nothing once the stream has ended.
  std::optional<std::size_t> read_some(std::span<char> out) const;
  std::optional<std::size_t> write_some(std::string_view bytes) const;

  /// Takes the file's exclusive lock until it closes. False only if another holds the lock, so a
  /// file system without locks does not stop the caller.
  bool try_lock() const;

  /// Waits until all that was written to this file's disk is stored.
  void sync_file_system() const;

 private:
  int descriptor_;
};

struct Pipe {
  Pipe();

  File reader;
  File writer;
};

struct FileWatch {
  int descriptor = -1;  ///< A negative one is never ready
  bool for_writing = false;
  bool is_ready = false;
};

/// Waits until one of the files is ready or closed, or `seconds` pass, and sets each `is_ready`.
/// False if a signal ended the wait.
bool wait_for_files(std::span<FileWatch> files, double seconds);

}  // namespace skerry
