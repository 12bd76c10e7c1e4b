#pragma once

#include <filesystem>
#include <span>

#include "core/base/function_ref.h"
#include "core/base/shape.h"
#include "core/platform/files/file.h"

namespace skerry {

/// Bytes set aside on disk, in a file that has no name and so outlives no process.
class Spool {
 public:
  /// Makes `folder` if need be. The system's own temporary folder would not do: it may be in
  /// memory.
  explicit Spool(std::filesystem::path folder);

  struct Range {
    Index offset = 0;
    Index size = 0;
  };

  Range append(std::span<const std::byte> bytes);

  /// Gives the bytes to `use`, piece by piece.
  void read(Range range, FunctionRef<void(std::span<const std::byte>)> use) const;

 private:
  [[noreturn]] void cannot(std::string_view verb, std::string_view reason) const;

  std::filesystem::path folder_;
  File file_;
  Index size_ = 0;
};

}  // namespace skerry
