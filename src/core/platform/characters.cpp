#include "core/platform/characters.h"

#include <utf8cpp/utf8.h>

#include <clocale>
#include <cwchar>
#include <cwctype>

#include "core/base/error.h"
#include "core/base/text.h"

namespace skerry {
namespace {

/// Null if the system lacks it.
locale_t utf8_locale() {
  static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return locale;
}

}  // namespace

void append_utf8(std::string& text, char32_t code) {
  const bool is_valid = code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
  utf8::append(is_valid ? code : U'\ufffd', text);
}

std::u32string code_points(std::string_view text) {
  if (!utf8::is_valid(text))
    fail("the string '{}' is not UTF-8; encode it as that", printable(text.substr(0, 80)));
  return utf8::utf8to32(text);
}

char32_t change_case(char32_t code, bool to_upper) {
  require(utf8_locale() != nullptr, "changing case needs the locale C.UTF-8; install it");
  return to_upper ? towupper_l(code, utf8_locale()) : towlower_l(code, utf8_locale());
}

int terminal_columns(char32_t code) {
  if (utf8_locale() == nullptr) return 1;
  auto* const before = uselocale(utf8_locale());
  const int columns = wcwidth(static_cast<wchar_t>(code));
  uselocale(before);
  return columns < 0 ? 1 : columns;
}

}  // namespace skerry
