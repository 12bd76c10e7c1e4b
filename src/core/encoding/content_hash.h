#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace skerry {

/// XXH3's 128 bits: fast enough for a small board, and not meant to withstand forgery.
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
