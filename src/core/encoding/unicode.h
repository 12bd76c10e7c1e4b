#pragma once

#include <string>

#include <string_view>

namespace skerry {

/// Appends a character. One that Unicode lacks becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);

/// The characters of UTF-8 text. Throws if it is not that.
std::u32string code_points(std::string_view text);

}  // namespace skerry
