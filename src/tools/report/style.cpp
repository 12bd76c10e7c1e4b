#include "tools/report/style.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/characters.h"

namespace skerry {
namespace {

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

std::string_view first_character(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && continues_character(text[length])) ++length;
  return text.substr(0, length);
}

std::string_view last_character(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return text.substr(start);
}

int character_columns(std::string_view character) {
  if (character.size() == 1) return 1;
  int code = character[0] & (0xff >> (character.size() + 1));
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
  return terminal_columns(code);
}

}  // namespace

std::string Style::paint(std::string_view text, Tone tone) const {
  if (!colour || tone == Tone::plain || text.empty()) return printable(text);
  constexpr std::array codes = {"0", "1", "2", "1;33", "1;31"};
  return format("\x1b[{}m{}\x1b[0m", codes[static_cast<int>(tone)], printable(text));
}

int columns_of(std::string_view text) {
  int columns = 0;
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    columns += character_columns(character);
    text.remove_prefix(character.size());
  }
  return columns;
}

std::string shortened(std::string_view text, int columns, Keep keep) {
  if (columns_of(text) <= columns) return std::string(text);
  const bool start = keep == Keep::start;
  std::string_view cut = text;
  for (int room = columns - 3; !cut.empty();) {
    const std::string_view character = start ? first_character(cut) : last_character(cut);
    room -= character_columns(character);
    if (room < 0) break;
    start ? cut.remove_prefix(character.size()) : cut.remove_suffix(character.size());
  }
  return start ? format("{}...", text.substr(0, text.size() - cut.size()))
               : format("...{}", text.substr(cut.size()));
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("/._-=:,+@").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted;
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return "'" + quoted + "'";
}

}  // namespace skerry
