#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include "core/platform/files/file.h"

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

  ByteSpan bytes() const { return bytes_; }

  /// Stops a part of `bytes()` from taking resident memory. It stays readable.
  void evict(ByteSpan part) const;

  /// Copies a part of `bytes()` without mapping its pages. False if it cannot, as for a small file.
  bool read(ByteSpan part, std::byte* out) const;

 private:
  ByteSpan bytes_;
  bool mapped_ = false;
  File file_;  ///< Open only if `read` can use it
  std::string piped_;
};

}  // namespace skerry
