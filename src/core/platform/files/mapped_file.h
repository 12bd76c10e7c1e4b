#pragma once

#include <filesystem>
#include <memory>
#include <span>

namespace skerry {

/// The bytes of a file: mapped if it is a regular one, and read whole if it is a pipe.
class MappedFile {
 public:
  /// Throws an `Error` that names the file if it is missing, a folder or not readable.
  static std::shared_ptr<const MappedFile> open(const std::filesystem::path& path);

  MappedFile() = default;
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }

  /// Stops a part of `bytes()` from taking resident memory. It stays readable.
  void evict(std::span<const std::byte> part) const;

  /// Copies a part of `bytes()` without mapping its pages. False if it cannot, as for a small file.
  bool read(std::span<const std::byte> part, std::byte* out) const;

 private:
  std::span<const std::byte> bytes_;
  bool mapped_ = false;
  int descriptor_ = -1;
  std::string piped_;
};

}  // namespace skerry
