#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/convert.h"
#include "core/base/dtype.h"
#include "core/base/geometry/strides.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "targets/cortex_m/compiler/emit/sources.h"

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

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    // Two question marks could start a trigraph. An octal escape ends after three digits.
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    result += is_plain ? std::string(1, c) : format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return result + "\"";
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

std::string array_text(const Tensor& constant, std::string_view name, std::string_view placement) {
  const Strings items = mapped(to_doubles(constant), [&](double x) {
    return constant.dtype() == DType::f32 ? literal(static_cast<float>(x))
                                          : literal(static_cast<std::int32_t>(x));
  });
  return format("static const {} {}[{}] {} = {{\n{}}};\n", c_type(constant.dtype()), name,
                items.size(), placement, wrapped(items, "    "));
}

bool is_in_order(const Port& port) { return is_dense(port.shape, port.strides); }

std::string element_loops(const Port& port, const std::string& statement) {
  const bool is_flat = is_in_order(port);
  const Shape shape = is_flat ? Shape{element_count(port.shape)} : port.shape;
  std::string text;
  Strings terms;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 && !is_flat) continue;
    const char counter = static_cast<char>('i' + terms.size() % 16);
    const std::string i = std::string(1 + terms.size() / 16, counter);
    const Index stride = is_flat ? 1 : port.strides[axis];
    terms.push_back(stride == 1 ? i : format("{} * {}", i, stride));
    text += format("{0:{1}}for (int32_t {2} = 0; {2} < {3}; ++{2})\n", "", 2 * terms.size(), i,
                   shape[axis]);
  }
  return format("{}{:{}}{};\n", text, "", 2 * terms.size() + 2,
                format(fmt::runtime(statement), join(terms, " + ")));
}

}  // namespace skerry::cortex_m
