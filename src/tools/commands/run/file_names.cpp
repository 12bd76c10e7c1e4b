#include "tools/commands/run/file_names.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace skerry {
namespace {

/// File systems allow 255 bytes, which must hold a suffix and a temporary file's marks too.
constexpr std::size_t longest_stem = 120;

std::string safe_stem(std::string_view name) {
  std::size_t length = std::min(name.size(), longest_stem);
  while (length > 0 && length < name.size() && (name[length] & 0xc0) == 0x80) --length;
  std::string stem(name.substr(0, length));
  const bool readable = printable(stem) == stem;
  for (char& c : stem) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    const bool foreign = (c & 0x80) != 0 && readable;
    const bool inner_mark = (c == '.' || c == '-') && &c != stem.data();
    if (!plain && !foreign && !inner_mark) c = '_';
  }
  return stem.empty() ? "output" : stem;
}

}  // namespace

bool is_safe_stem(std::string_view name) { return safe_stem(name) == name; }

std::string FileNames::claim(std::string_view name, std::string_view suffix) {
  const std::string stem = safe_stem(name);
  std::string file = format("{}{}", stem, suffix);
  for (int n = 2; !taken_.insert(lowercase(file)).second; ++n) {
    file = format("{}_{}{}", stem, n, suffix);
  }
  return file;
}

}  // namespace skerry
