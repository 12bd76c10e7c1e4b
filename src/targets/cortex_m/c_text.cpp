#include "targets/cortex_m/c_text.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dtype.h"

namespace skerry::cortex_m {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace

std::string literal(const Word& word) {
  if (const auto* whole = std::get_if<std::int32_t>(&word))
    return *whole == std::numeric_limits<std::int32_t>::min() ? "INT32_MIN" : format("{}", *whole);
  const float x = std::get<float>(word);
  if (!std::isfinite(x)) return std::isnan(x) ? "NAN" : x > 0 ? "INFINITY" : "-INFINITY";
  const std::string digits = format("{}", x);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string_view c_type(DType dtype) {
  switch (dtype) {
    case DType::i8: return "int8_t";
    case DType::boolean:
    case DType::u8: return "uint8_t";
    case DType::i16: return "int16_t";
    case DType::u16: return "uint16_t";
    default: return is_float(dtype) ? "float" : "int32_t";
  }
}

std::string comment_text(std::string_view text) {
  constexpr std::string_view harmless = " _.,:+-/()[]=";
  std::string result(text.substr(text.size() - std::min<std::size_t>(text.size(), 80)));
  for (char& c : result) {
    if (!is_letter(c) && !is_digit(c) && harmless.find(c) == std::string_view::npos) c = '_';
  }
  return result;
}

std::string identifier_from(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (is_letter(c) || is_digit(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name.empty() || is_letter(name[0]) ? name : "model_" + name;
}

std::string uppercase(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

std::string wrapped(const Strings& items, std::string_view indent) {
  std::string text;
  std::size_t start = 0;
  for (const std::string& item : items) {
    if (text.empty() || text.size() - start + item.size() + 2 > 100) {
      if (!text.empty()) text += '\n';
      start = text.size();
      text += indent;
    } else {
      text += ' ';
    }
    text += item + ",";
  }
  return text + "\n";
}

}  // namespace skerry::cortex_m
