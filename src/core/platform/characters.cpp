#include "core/platform/characters.h"

#include <clocale>
#include <cwchar>
#include <cwctype>

#include "core/base/error.h"

namespace skerry {
namespace {

/// Null if the system lacks it.
locale_t utf8_locale() {
  static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return locale;
}

}  // namespace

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
