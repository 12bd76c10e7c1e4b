#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "core/platform/files/file.h"

namespace skerry {

/// A file that appears whole, at `commit`, or not at all. Until then an earlier one stays intact.
/// Missing folders are made. A pipe or a device, such as /dev/stdout, is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  void commit();

 private:
  [[noreturn]] void cannot_write() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  ///< Empty if written directly
  File file_;
  bool unnamed_ = false;
};

/// Writes `contents` through an `AtomicFile`.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace skerry
