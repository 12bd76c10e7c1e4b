#include "core/platform/files/system_files.h"

#include <cstdlib>

#include "core/base/text.h"
#include "core/platform/files/file.h"

namespace skerry {

namespace fs = std::filesystem;

std::string system_text(const fs::path& file) { return File::open_to_read(file).contents(); }

std::optional<std::string> system_line(const fs::path& file) {
  const std::string text = system_text(file);
  // The device tree ends its strings with a zero byte.
  const std::string line(trimmed(text.substr(0, text.find_first_of("\n\0", 0, 2))));
  return line.empty() ? std::nullopt : std::optional(line);
}

std::optional<double> system_number(const fs::path& file, double unit) {
  const std::string line = system_line(file).value_or("");
  const std::optional<double> number = parse_number(line.substr(0, line.find(' ')));
  return number ? std::optional(*number * unit) : std::nullopt;
}

std::optional<std::string> system_field(const fs::path& file, std::string_view key) {
  const std::string text = system_text(file);
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t colon = line.find(':');
    if (colon != line.npos && trimmed(line.substr(0, colon)) == key)
      return std::string(trimmed(line.substr(colon + 1)));
  }
  return std::nullopt;
}

std::optional<std::size_t> system_bytes(const fs::path& file, std::string_view key) {
  const std::optional<std::string> field = system_field(file, key);
  return field ? std::optional(std::strtoul(field->c_str(), nullptr, 10) * 1024) : std::nullopt;
}

}  // namespace skerry
