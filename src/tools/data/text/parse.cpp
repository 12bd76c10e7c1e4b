#include "tools/data/text/parse.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace skerry {

std::string_view trimmed(std::string_view text) {
  // The last three come with pasted text: a no-break and a zero-width space, and a byte order mark.
  constexpr std::string_view spaces[] = {" ",        "\t",           "\r",          "\n",
                                         "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    const auto is_plain = [](unsigned char c) { return c > ' ' && c < 0x80; };
    if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) break;
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto part = trimmed(text.substr(0, end)); !part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return {};
  return value;
}

std::optional<Index> parse_whole(std::string_view text) {
  const auto value = parse_number(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > 0x1p53) return {};
  return static_cast<Index>(*value);
}

std::optional<Shape> parse_sizes(std::string_view text) {
  Shape shape;
  for (const std::string_view part : split(text, "xX, []()")) {
    const auto size = parse_whole(part);
    if (!size || *size < 0) return {};
    shape.push_back(*size);
  }
  return shape;
}

}  // namespace skerry
