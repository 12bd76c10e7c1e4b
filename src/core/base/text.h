#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace skerry {

enum class Newlines { escape, keep };

/// Valid UTF-8 that is safe on a terminal: control characters and stray bytes become `\xNN`.
std::string printable(std::string_view text, Newlines newlines = Newlines::escape);

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

/// With ASCII letters in lower case.
std::string lowercase(std::string_view text);

/// Such as "1.5 MB", in powers of 1000.
std::string byte_text(double bytes);

/// Without white space at either end.
std::string_view trimmed(std::string_view text);

/// The trimmed, non-empty parts of `text` between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// A finite number that is all of `text`.
std::optional<double> parse_number(std::string_view text);

/// The same, if it is whole: "3", and also "3.0" or "3e+00".
std::optional<std::int64_t> parse_whole(std::string_view text);

/// Sizes such as "1x3x224x224" or "[1, 3, 224, 224]".
std::optional<std::vector<std::int64_t>> parse_sizes(std::string_view text);

}  // namespace skerry
