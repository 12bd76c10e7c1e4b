#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace skerry {

/// A 128-bit XXH3 hash of a file's contents. It is fast enough for a small board, and detects
/// accidental changes only.
class ContentHash {
 public:
  ContentHash();

  void add(std::string_view bytes);

  /// 32 hexadecimal digits.
  std::string text() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Throws if the file cannot be read.
std::string hash_of(const std::filesystem::path& file);

}  // namespace skerry
