#pragma once

#include <utility>

#include "tools/devices/ssh/agent.h"

namespace skerry::ssh {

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

}  // namespace skerry::ssh
