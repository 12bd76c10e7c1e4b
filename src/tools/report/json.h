#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/mapped.h"
#include "tools/report/style.h"

namespace skerry {

/// A JSON value to be written. An object keeps its keys in the order in which they were added.
///
/// nlohmann/json.hpp takes seconds to compile, and every command writes JSON. So commands build
/// this small type, and only json.cpp includes the library, to turn it into text.
class Json {
 public:
  using Array = std::vector<Json>;
  using Member = std::pair<std::string, Json>;
  using Object = std::vector<Member>;
  using Value =
      std::variant<std::nullptr_t, bool, std::int64_t, double, std::string, Array, Object>;

  Json(std::nullptr_t = nullptr) {}
  Json(std::initializer_list<Member> members);
  Json(const std::map<std::string, std::string>& texts);
  Json(std::same_as<bool> auto flag) : value_(flag) {}
  Json(std::floating_point auto number) : value_(static_cast<double>(number)) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Json(T number) : value_(static_cast<std::int64_t>(number)) {}
  template <std::convertible_to<std::string_view> T>
  Json(const T& text) : value_(std::string(text)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : value_(Array(items.begin(), items.end())) {}

  static Json array() { return Array(); }

  /// The number or the boolean that `text` spells, or else `text` as a string.
  static Json scalar(const std::string& text);

  /// These three turn a null into an object or an array first. `update` sets each key of `other`.
  Json& operator[](std::string_view key);
  void push_back(Json item);
  void update(const Json& other);

  Json& operator[](std::size_t index) { return std::get<Array>(value_).at(index); }
  bool is_null() const { return value_.index() == 0; }
  const Value& value() const { return value_; }

  /// On one line unless `indent` is given. The text is ASCII, so that no name can control a
  /// terminal. NaN and infinity become null, and bytes that are not UTF-8 become U+FFFD.
  std::string text(int indent = -1) const;

 private:
  Value value_;
};

/// Writes a whole document, indented.
inline void write(const Json& json, Sink out) { out(json.text(2) + "\n"); }

inline double milliseconds(double seconds) { return seconds * 1e3; }

}  // namespace skerry
