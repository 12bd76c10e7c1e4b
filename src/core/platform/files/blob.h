#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace skerry {

using ByteSpan = std::span<const std::byte>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The number that up to four bytes hold.
inline std::uint32_t read_unsigned(ByteSpan bytes, bool big_endian) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value =
        value << 8 | std::to_integer<std::uint32_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

/// Bytes that may be many more than memory holds. Copies share them. A reader that reports what it
/// has read keeps only a few megabytes of a mapped file resident.
class Blob {
 public:
  Blob() = default;

  /// `bytes` must stay valid while `owner`, or else the blob, lives.
  explicit Blob(ByteSpan bytes, std::shared_ptr<const void> owner = {})
      : bytes_(bytes), owner_(std::move(owner)) {}

  static Blob map(const std::filesystem::path& path);

  ByteSpan bytes() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool is_mapped() const { return mapping_ != nullptr; }
  bool shares_file_with(const Blob& other) const { return mapping_ == other.mapping_; }

  /// `part` must lie within `bytes()`.
  Blob slice(ByteSpan part) const;

  /// Copies `part`, and is then done with it. To touch a mapping at random is slower, and may map 2
  /// MB each time.
  void copy(ByteSpan part, std::byte* out) const;

  void done_with(ByteSpan part) const;
  void done_with_all() const;

 private:
  struct Mapping;

  ByteSpan bytes_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<Mapping> mapping_;
};

/// Collects bytes into a `Blob`: a few in memory, and many in a temporary file that has no name.
class BlobWriter {
 public:
  /// Throws at once if there is no room for `size` bytes.
  explicit BlobWriter(std::size_t size);
  ~BlobWriter();
  BlobWriter(const BlobWriter&) = delete;
  BlobWriter& operator=(const BlobWriter&) = delete;

  void write(ByteSpan bytes);
  Blob finish();

 private:
  std::string memory_;
  std::string folder_;
  int descriptor_ = -1;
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

/// Writes all of `bytes`. False, with `errno` set, if that fails.
bool write_fully(int descriptor, ByteSpan bytes);

}  // namespace skerry
