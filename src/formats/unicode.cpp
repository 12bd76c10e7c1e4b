#include "formats/unicode.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/error.h"

namespace skerry {
namespace {

using namespace std::string_view_literals;

constexpr char32_t byte_order_mark = 0xfeff;

std::optional<std::u32string> from_utf8(std::string_view text) {
  std::u32string codes;
  for (std::size_t i = 0; i < text.size();) {
    const auto lead = static_cast<unsigned char>(text[i++]);
    const int ones = std::countl_one(lead);
    if (ones == 1 || ones > 4) return {};
    char32_t code = lead & (0x7fU >> ones);
    for (int k = 1; k < ones; ++k) {
      if (i == text.size() || (text[i] & 0xc0) != 0x80) return {};
      code = code << 6 | (text[i++] & 0x3f);
    }
    codes += code;
  }
  return codes;
}

std::u32string from_windows_1252(std::string_view text) {
  constexpr std::u32string_view from_0x80 =
      U"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
  std::u32string codes;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    codes += code >= 0x80 && code < 0xa0 ? from_0x80[code - 0x80] : code;
  }
  return codes;
}

std::u32string from_wide(ByteSpan bytes, std::size_t width, bool big_endian) {
  require(bytes.size() % width == 0, "it is cut off in the middle of a character; copy it again");
  std::u32string codes;
  for (std::size_t i = 0; i < bytes.size(); i += width) {
    const char32_t code = read_unsigned(bytes.subspan(i, width), big_endian);
    if (code >> 10 == 0x37 && !codes.empty() && codes.back() >> 10 == 0x36) {
      codes.back() = 0x10000 + ((codes.back() & 0x3ff) << 10 | (code & 0x3ff));
    } else {
      codes += code;
    }
  }
  return codes;
}

std::u32string from_any(ByteSpan bytes) {
  const std::string_view text = as_text(bytes);
  if (text.starts_with("\xff\xfe\0\0"sv)) return from_wide(bytes, 4, false);
  if (text.starts_with("\0\0\xfe\xff"sv)) return from_wide(bytes, 4, true);
  if (text.starts_with("\xff\xfe")) return from_wide(bytes, 2, false);
  if (text.starts_with("\xfe\xff")) return from_wide(bytes, 2, true);
  // Without a mark, UTF-16 shows by the zero half of its line ends.
  if (text.size() % 2 == 0) {
    for (std::size_t i = 0; i < text.size(); i += 2) {
      if (text.substr(i, 2) == "\n\0"sv) return from_wide(bytes, 2, false);
      if (text.substr(i, 2) == "\0\n"sv) return from_wide(bytes, 2, true);
    }
  }
  return code_points(text);
}

}  // namespace

void append_utf8(std::string& text, char32_t code) {
  if (code > 0x10ffff || code >> 11 == 0x1b) code = 0xfffd;
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

std::u32string code_points(std::string_view text) {
  auto codes = from_utf8(text);
  return codes ? *std::move(codes) : from_windows_1252(text);
}

std::string folded(std::string_view text) {
  struct Accent {
    char32_t mark;
    std::u32string_view letters;
    std::string_view bases;
  };
  constexpr Accent accents[] = {
      {0x300, U"àèìòù", "aeiou"}, {0x301, U"áéíóúý", "aeiouy"}, {0x302, U"âêîôû", "aeiou"},
      {0x303, U"ãñõ", "ano"},     {0x308, U"äëïöüÿ", "aeiouy"}, {0x30a, U"å", "a"},
      {0x327, U"ç", "c"}};
  std::string result;
  for (char32_t code : code_points(text)) {
    if ((code >= 'A' && code <= 'Z') || (code >= U'À' && code <= U'Þ' && code != U'×')) code += 32;
    for (const auto& [mark, letters, bases] : accents) {
      if (const std::size_t at = letters.find(code); at != std::u32string_view::npos) {
        result += bases[at];
        code = mark;
      }
    }
    append_utf8(result, code == 0xa0 ? ' ' : code);
  }
  return result;
}

std::string decode_text(ByteSpan bytes) {
  constexpr std::size_t max_text_bytes = std::size_t{512} << 20;
  require(bytes.size() <= max_text_bytes, "it is over 512 MiB, the limit for a text file");
  std::u32string codes = from_any(bytes);
  // DOS ends a file with Ctrl-Z, and some programs pad one with zeros.
  while (!codes.empty() && (codes.back() == 0x1a || codes.back() == 0)) codes.pop_back();
  require(std::ranges::none_of(codes, [](char32_t code) { return code < '\t'; }),
          "it is not a text file; save it as plain text or CSV");
  std::string text;
  for (const char32_t code : codes) {
    if (code != byte_order_mark) append_utf8(text, code);
  }
  return text;
}

}  // namespace skerry
