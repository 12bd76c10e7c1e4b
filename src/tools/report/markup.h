#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "core/base/error.h"
#include "tools/report/style.h"

namespace skerry {

/// HTML or SVG. Text gets in only by being escaped, so that no name can become markup.
class Markup {
 public:
  Markup() = default;

  /// Text of any bytes, fit for an element's content or a quoted attribute.
  explicit Markup(std::string_view text);

  /// Takes markup as it is. Use it only for constants of the program.
  static Markup trusted(std::string source);

  Markup& operator+=(const Markup& other);

  const std::string& source() const { return source_; }

 private:
  std::string source_;
};

/// Formats like `format`. Numbers and `Markup` are inserted as they are, and all other text is
/// escaped.
template <class... Args>
Markup markup(const char* pattern, const Args&... args) {
  [[maybe_unused]] const auto safe = []<class T>(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return Markup(value).source();
    }
  };
  return Markup::trusted(format(fmt::runtime(pattern), safe(args)...));
}

/// Text of any bytes, fit for a quoted label of Graphviz's language.
std::string dot_escaped(std::string_view text);

/// Text of any bytes, made printable, and cut to a length that a page or a label can show.
std::string excerpt(std::string_view text, int columns = 200, Keep keep = Keep::end);

}  // namespace skerry
