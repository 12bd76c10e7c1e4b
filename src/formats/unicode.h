#pragma once

#include <string>

#include "formats/blob.h"

namespace skerry {

/// Appends a character. One that Unicode lacks becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);

/// The characters of UTF-8 text; or, if it is not that, of Windows-1252 text.
std::u32string code_points(std::string_view text);

/// A form in which names that look alike are equal: ASCII and Latin-1 letters in lower case, with
/// their accents apart as macOS stores them, and a plain space for a no-break one.
std::string folded(std::string_view text);

/// A text file as UTF-8 without a byte order mark. It may be UTF-8, UTF-16, UTF-32 or Windows-1252.
/// Throws if it is not text.
std::string decode_text(ByteSpan bytes);

}  // namespace skerry
