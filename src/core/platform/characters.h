#pragma once

// UTF-8, and what the locale C.UTF-8 knows about characters. The user's locale plays no part.

#include <string>
#include <string_view>

namespace skerry {

/// Appends a code point as UTF-8. An invalid one becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);

/// Decodes UTF-8. Throws if the text is not valid.
std::u32string code_points(std::string_view text);

/// The letter in upper or lower case. Throws if the system lacks the locale.
char32_t change_case(char32_t code, bool to_upper);

/// The columns that the character takes on a terminal: 1 if that is unknown.
int terminal_columns(char32_t code);

}  // namespace skerry
