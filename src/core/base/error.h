#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "skerry/error.h"

namespace skerry {

using fmt::format;

[[noreturn]] void fail_with(fmt::string_view message, fmt::format_args args);

/// Throws `Error` with a formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> message, const Args&... args) {
  fail_with(message, fmt::make_format_args(args...));
}

/// Throws `Error` unless `condition` holds. The message is formatted only on failure.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) [[unlikely]] {
    fail_with(message, fmt::make_format_args(args...));
  }
}

/// Base of a `fmt::formatter` for a type that `Text::of` turns into a string.
template <class Text>
struct FormatAsText {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    auto out = context.out();
    for (const char c : Text::of(value)) *out++ = c;
    return out;
  }
};

}  // namespace skerry
