#include "tools/report/numbers.h"

#include "core/base/text.h"

namespace skerry {
namespace {

/// The smallest number that rounds to 1000 when it is shown with three digits.
constexpr double next_unit = 999.5;

std::string three_digits(double x) {
  return format("{:.{}f}", x, x < 9.995 ? 2 : x < 99.95 ? 1 : 0);
}

}  // namespace

std::string grouped_text(Index count) {
  std::string text = std::to_string(count);
  for (Index at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string counted(Index count, std::string_view noun) {
  return format("{} {}{}", grouped_text(count), noun, count == 1 ? "" : "s");
}

std::string scaled_text(double count) {
  if (count < next_unit) return format("{:.0f}", count);
  for (const char* unit : {"k", "M", "G"}) {
    count /= 1000;
    if (count < next_unit) return format("{} {}", three_digits(count), unit);
  }
  return three_digits(count / 1000) + " T";
}

std::string time_text(double seconds) {
  if (seconds * 1e6 < next_unit) return three_digits(seconds * 1e6) + " us";
  if (seconds * 1e3 < next_unit) return three_digits(seconds * 1e3) + " ms";
  return three_digits(seconds) + " s";
}

std::string bytes_text(Index bytes) { return byte_text(static_cast<double>(bytes)); }

std::string sizes_text(const Shape& shape) {
  return join(mapped(shape, [](Index size) { return std::to_string(size); }), "x");
}

std::string percent_text(double fraction, int decimals) {
  return format("{:.{}f}%", 100 * fraction, decimals);
}

}  // namespace skerry
