#pragma once

#include <span>
#include <string>
#include <string_view>

namespace skerry {

enum class Newlines { escape, keep };

/// Valid UTF-8 that is safe on a terminal: control characters and stray bytes become `\xNN`.
std::string printable(std::string_view text, Newlines newlines = Newlines::escape);

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

/// With ASCII letters in lower case.
std::string lowercase(std::string_view text);

/// Such as "1.5 MB", in powers of 1000.
std::string byte_text(double bytes);

}  // namespace skerry
