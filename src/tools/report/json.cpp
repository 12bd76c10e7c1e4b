#include "tools/report/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace skerry {
namespace {

nlohmann::ordered_json library_value(const Json& json) {
  using Result = nlohmann::ordered_json;
  const auto convert = []<class T>(const T& value) {
    if constexpr (std::same_as<T, Json::Array>) {
      return Result(mapped(value, library_value));
    } else if constexpr (std::same_as<T, Json::Object>) {
      Result object = Result::object();
      for (const auto& [key, item] : value) object[key] = library_value(item);
      return object;
    } else {
      return Result(value);
    }
  };
  return std::visit(convert, json.value());
}

}  // namespace

Json::Json(std::initializer_list<Member> members) : value_(Object(members)) {}

Json::Json(const std::map<std::string, std::string>& texts)
    : value_(Object(texts.begin(), texts.end())) {}

Json Json::scalar(const std::string& text) {
  const auto parsed = nlohmann::ordered_json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (parsed.is_boolean()) return parsed.get<bool>();
  if (parsed.is_number_integer()) return parsed.get<std::int64_t>();
  return parsed.is_number() ? Json(parsed.get<double>()) : Json(text);
}

Json& Json::operator[](std::string_view key) {
  Object& members = is_null() ? value_.emplace<Object>() : std::get<Object>(value_);
  const auto found = std::ranges::find(members, key, &Member::first);
  return found != members.end() ? found->second : members.emplace_back(key, Json()).second;
}

void Json::push_back(Json item) {
  (is_null() ? value_.emplace<Array>() : std::get<Array>(value_)).push_back(std::move(item));
}

void Json::update(const Json& other) {
  if (other.is_null()) return;
  for (const auto& [key, item] : std::get<Object>(other.value_)) (*this)[key] = item;
}

std::string Json::text(int indent) const {
  return library_value(*this).dump(indent, ' ', /*ensure_ascii=*/true,
                                   nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace skerry
