#include "tools/data/flag_values.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"

namespace skerry {

Index parse_count(std::string_view flag, std::string_view text, Index least,
                  std::optional<Index> most) {
  const Index count = parse_whole(text).value_or(least - 1);
  require(count >= least && count <= most.value_or(count),
          "{} needs a whole number {}, but got '{}'", flag,
          most ? format("from {} to {}", least, *most) : format("of at least {}", least), text);
  return count;
}

int parse_threads(std::string_view text) {
  // Far above any machine's cores, so that a slip of the finger starts no million threads.
  constexpr Index most_threads = 1024;
  return static_cast<int>(parse_count("--threads", text, 0, most_threads));
}

int parse_class_axis(std::string_view text) {
  constexpr Index most_axes = 32;
  return static_cast<int>(parse_count("--class-axis", text, -most_axes, most_axes - 1));
}

Index parse_bytes(std::string_view flag, std::string_view text) {
  static const std::map<std::string, double> units = {
      {"", 1},         {"b", 1},      {"k", 0x1p10},  {"kb", 0x1p10},
      {"kib", 0x1p10}, {"m", 0x1p20}, {"mb", 0x1p20}, {"mib", 0x1p20}};
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::size_t start = std::min(text.find_first_not_of(' ', end), text.size());
  const auto unit = units.find(lowercase(text.substr(start)));
  const double bytes =
      unit == units.end() ? 0 : parse_number(text.substr(0, end)).value_or(0) * unit->second;
  require(bytes >= 1 && bytes < 0x1p40, "{} needs a size such as 65536, 64K or 1M, but got '{}'",
          flag, text);
  return static_cast<Index>(bytes);
}

void append_names(Strings& list, std::string_view flag, std::string_view text) {
  const auto names = split(text, ",");
  require(!names.empty(), "{} needs names with commas between them, but got '{}'", flag, text);
  list.insert(list.end(), names.begin(), names.end());
}

}  // namespace skerry
