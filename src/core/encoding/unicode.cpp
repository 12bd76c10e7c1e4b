#include "core/encoding/unicode.h"

#include <utf8cpp/utf8.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace skerry {

void append_utf8(std::string& text, char32_t code) {
  const bool is_valid = code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
  utf8::append(is_valid ? code : U'\ufffd', text);
}

std::u32string code_points(std::string_view text) {
  if (!utf8::is_valid(text))
    fail("the string '{}' is not UTF-8; encode it as that", printable(text.substr(0, 80)));
  return utf8::utf8to32(text);
}

}  // namespace skerry
