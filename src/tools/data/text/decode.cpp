#include "tools/data/text/decode.h"

#include <utf8cpp/utf8.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/base/error.h"
#include "core/base/text.h"

namespace skerry {
namespace {

constexpr std::string_view how_to_save = "save it as UTF-8 (in Excel, as \"CSV UTF-8\")";

std::string from_utf16(ByteSpan bytes, bool big_endian) {
  require(bytes.size() % 2 == 0, "it is cut off in the middle of a character; copy it again");
  std::u16string units(bytes.size() / 2, 0);
  for (std::size_t i = 0; i < units.size(); ++i)
    units[i] = static_cast<char16_t>(read_unsigned(bytes.subspan(2 * i, 2), big_endian));
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    fail("it is not valid UTF-16; {}", how_to_save);
  }
}

}  // namespace

std::string folded(std::string_view text) {
  // Most names are ASCII, and a table may have millions.
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return lowercase(text);
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      utf8proc_option_t(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  // A file's name may be any bytes.
  return size < 0 ? std::string(text) : std::string(mapped, mapped + size);
}

std::string decode_text(ByteSpan bytes) {
  constexpr std::size_t max_text_bytes = std::size_t{512} << 20;
  require(bytes.size() <= max_text_bytes, "it is over 512 MiB, the limit for a text file");
  const std::string_view mark = as_text(bytes).substr(0, 2);
  std::string text = mark == "\xff\xfe" || mark == "\xfe\xff"
                         ? from_utf16(bytes, mark == "\xfe\xff")
                         : std::string(as_text(bytes));
  if (utf8::starts_with_bom(text)) text.erase(0, 3);
  // DOS ends a file with Ctrl-Z.
  if (text.ends_with('\x1a')) text.pop_back();
  require(std::ranges::none_of(text, [](unsigned char c) { return c < '\t'; }),
          "it is not a text file in UTF-8; {}", how_to_save);
  if (const auto bad = utf8::find_invalid(text.begin(), text.end()); bad != text.end())
    fail("line {} is not UTF-8; {}", std::count(text.begin(), bad, '\n') + 1, how_to_save);
  return text;
}

}  // namespace skerry
