#include "tools/report/markup.h"

#include "core/base/text.h"

namespace skerry {

Markup::Markup(std::string_view text) {
  for (const char c : printable(text)) {
    switch (c) {
      case '&': source_ += "&amp;"; break;
      case '<': source_ += "&lt;"; break;
      case '>': source_ += "&gt;"; break;
      case '"': source_ += "&quot;"; break;
      case '\'': source_ += "&#39;"; break;
      default: source_ += c;
    }
    // XML has no U+FFFE and U+FFFF, so they become U+FFFD.
    if (source_.ends_with("\xef\xbf\xbe") || source_.ends_with("\xef\xbf\xbf"))
      source_.back() = '\xbd';
  }
}

Markup Markup::trusted(std::string source) {
  Markup result;
  result.source_ = std::move(source);
  return result;
}

Markup& Markup::operator+=(const Markup& other) {
  source_ += other.source_;
  return *this;
}

std::string dot_escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
    if (c == '&') result += "amp;";  // Graphviz reads HTML's entities in any label
  }
  return result;
}

std::string excerpt(std::string_view text, int columns, Keep keep) {
  // Combining marks take no columns, so the bytes need a limit of their own.
  const std::size_t bytes = 8 * static_cast<std::size_t>(columns);
  if (text.size() > bytes) text = text.substr(keep == Keep::end ? text.size() - bytes : 0, bytes);
  return shortened(printable(text), columns, keep);
}

}  // namespace skerry
