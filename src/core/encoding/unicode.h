#pragma once

#include <string>

#include <string_view>

namespace skerry {

/// Appends a code point as UTF-8. An invalid one becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);

/// Decodes UTF-8. Throws if the text is not valid.
std::u32string code_points(std::string_view text);

}  // namespace skerry
