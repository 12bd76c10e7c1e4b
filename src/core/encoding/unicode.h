#pragma once

#include <string>

#include "core/platform/files/blob.h"

namespace skerry {

/// Appends a character. One that Unicode lacks becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);

/// The characters of UTF-8 text. Throws if it is not that.
std::u32string code_points(std::string_view text);

/// A form in which names that look alike are equal, whatever their letter case, their kind of space
/// and the way their accents are stored.
std::string folded(std::string_view text);

/// A text file as UTF-8 without a byte order mark. It must be UTF-8, unless its mark says UTF-16.
std::string decode_text(ByteSpan bytes);

}  // namespace skerry
