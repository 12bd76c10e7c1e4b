#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/platform/files/file.h"

namespace skerry {

/// Reads an unsigned integer of up to four bytes.
inline std::uint32_t read_unsigned(ByteSpan bytes, bool big_endian) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value =
        value << 8 | std::to_integer<std::uint32_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

/// Read-only bytes, which may be a mapped file far larger than memory. Copies share them. If the
/// reader calls `done_with` as it goes, only a few megabytes of such a file stay resident.
class Blob {
 public:
  Blob() = default;

  /// `bytes` must stay valid while `owner`, or else the blob, lives.
  explicit Blob(ByteSpan bytes, std::shared_ptr<const void> owner = {})
      : bytes_(bytes), owner_(std::move(owner)) {}

  /// Maps a regular file, or reads all of a pipe. Throws an `Error` that names the file if it is
  /// missing, a folder or not readable.
  static Blob map(const std::filesystem::path& path);

  ByteSpan bytes() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool is_mapped() const { return mapping_ != nullptr; }
  bool shares_file_with(const Blob& other) const { return mapping_ == other.mapping_; }

  /// `part` must lie within `bytes()`.
  Blob slice(ByteSpan part) const;

  /// Copies `part` without keeping it resident. For random access this is faster than reading
  /// `bytes()`, where each page fault may map 2 MB.
  void copy(ByteSpan part, std::byte* out) const;

  /// Passes all the bytes to `use`, a megabyte at a time, and keeps few of them resident.
  void for_each_chunk(FunctionRef<void(std::string_view)> use) const;

  /// These let the system drop pages that have been read. The bytes stay valid.
  void done_with(ByteSpan part) const;
  void done_with_all() const;

  /// Drops the pages of `part` at once.
  void evict(ByteSpan part) const;

 private:
  struct Mapping;

  ByteSpan bytes_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<Mapping> mapping_;
};

/// Collects bytes into a `Blob`: in memory if they are few, and else in a temporary file.
class BlobWriter {
 public:
  /// Throws at once if there is no room for `size` bytes.
  explicit BlobWriter(std::size_t size);

  void write(ByteSpan bytes);
  Blob finish();

 private:
  std::string memory_;
  std::string folder_;
  File file_;
};

/// A copy of all that the file holds.
inline std::string contents_of(const std::filesystem::path& file) {
  return std::string(as_text(Blob::map(file).bytes()));
}

/// The same, but empty if there is no such file.
inline std::string contents_if_any(const std::filesystem::path& file) {
  std::error_code missing;
  return std::filesystem::is_regular_file(file, missing) ? contents_of(file) : "";
}

}  // namespace skerry
