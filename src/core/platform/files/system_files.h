#pragma once

// Readers for the small text files of /proc and /sys. Machines differ in which of those they have,
// so a file that is missing or malformed gives nothing, and is no error.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace skerry {

std::string system_text(const std::filesystem::path& file);

/// The first line, without the spaces around it.
std::optional<std::string> system_line(const std::filesystem::path& file);

/// The first word as a number, times `unit`.
std::optional<double> system_number(const std::filesystem::path& file, double unit = 1);

/// The value after `key` in a file of lines such as "MemTotal: 8 kB".
std::optional<std::string> system_field(const std::filesystem::path& file, std::string_view key);

/// The same for a value in kB, as a count of bytes.
std::optional<std::size_t> system_bytes(const std::filesystem::path& file, std::string_view key);

}  // namespace skerry
