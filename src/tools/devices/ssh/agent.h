#pragma once

#include <filesystem>
#include <utility>

#include "core/base/function_ref.h"
#include "core/graph/attributes.h"
#include "core/platform/process/process.h"

namespace skerry::ssh {

/// On a board, the client's absolute paths lie below this prefix. The agent removes it from all
/// text that it sends back.
inline constexpr std::string_view mirror_root = pinned_folder;

/// Takes `mirror_root` out of text that comes in pieces.
class MirrorPrefixFilter {
 public:
  /// Holds back an end that may be the start of it.
  std::string pass(std::string_view piece) {
    std::string text = std::exchange(held_, {}).append(piece);
    for (std::size_t at = 0; (at = text.find(mirror_root, at)) != text.npos;)
      text.erase(at, mirror_root.size());
    std::size_t length = std::min(text.size(), mirror_root.size());
    while (!text.ends_with(mirror_root.substr(0, length))) --length;
    held_ = text.substr(text.size() - length);
    text.resize(text.size() - length);
    return text;
  }

  std::string rest() { return std::exchange(held_, {}); }

 private:
  std::string held_;
};

/// Serves one command on standard input and output, and keeps its files in `folder`. `execute` runs
/// in a process of its own, in the mirror of the client's working folder, and gives its status.
/// That process never outlives the agent or the connection.
int serve(const std::filesystem::path& folder, std::string_view version,
          FunctionRef<int(const Strings& arguments)> execute);

}  // namespace skerry::ssh
