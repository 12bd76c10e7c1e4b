#include "tools/options/field.h"

#include <array>
#include <cmath>
#include <map>

#include "core/base/text.h"

namespace skerry {

std::string_view name_of(Field::Kind kind) {
  constexpr std::array names = {"boolean",    "integer", "number",  "bytes",       "text",
                                "choice",     "sizes",   "numbers", "names",       "mapping",
                                "input_file", "truth",   "samples", "output_file", "output_folder"};
  static_assert(names.size() == static_cast<std::size_t>(Field::Kind::output_folder) + 1);
  return names.at(static_cast<std::size_t>(kind));
}

namespace field {
namespace {

using Kind = Field::Kind;

/// An empty path is likely a shell variable that is not set. It must not pass for no path at all.
Field path_field(Kind kind, std::filesystem::path& variable) {
  const auto store = [&variable](const OptionValue& value) {
    variable = value.text;
    return !variable.empty();
  };
  const auto text = [&variable] { return variable.string(); };
  return {.kind = kind, .expected = "a path", .store = store, .text = text, .path = &variable};
}

}  // namespace

Field boolean(bool& variable) {
  Field field = one_of<bool>(variable, {{"true", true}, {"false", false}});
  field.kind = Kind::boolean;
  return field;
}

Field text(std::string& variable) {
  const auto store = [&variable](const OptionValue& value) {
    variable = value.text;
    return true;
  };
  return {Kind::text, "text", store, [&variable] { return variable; }};
}

Field names(Strings& variable) {
  const auto store = [&variable](const OptionValue& value) {
    variable.push_back(value.key.value_or(value.text));
    return true;
  };
  return {Kind::names, "names with commas between them", store};
}

Field bytes(std::optional<Index>& variable) {
  const auto store = [&variable](const OptionValue& value) {
    static const std::map<std::string, double> units = {
        {"", 1},         {"b", 1},      {"k", 0x1p10},  {"kb", 0x1p10},
        {"kib", 0x1p10}, {"m", 0x1p20}, {"mb", 0x1p20}, {"mib", 0x1p20}};
    const std::string_view text = value.text;
    const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto unit = units.find(lowercase(trimmed(text.substr(end))));
    if (unit == units.end()) return false;
    const double count = parse_number(text.substr(0, end)).value_or(0) * unit->second;
    if (count < 1 || count >= 0x1p40) return false;
    variable = static_cast<Index>(count);
    return true;
  };
  return {Kind::bytes, "a size such as 65536, 64K or 1M", store};
}

Field choice(const Strings& choices, std::function<void(std::size_t)> store) {
  const auto find = [choices, store = std::move(store)](const OptionValue& value) {
    std::string name = lowercase(value.text);
    std::ranges::replace(name, '_', '-');
    const auto found = std::ranges::find(choices, name);
    if (found != choices.end()) store(found - choices.begin());
    return found != choices.end();
  };
  return {.kind = Kind::choice, .store = find, .choices = choices};
}

Field checked_number(std::string expected, std::function<bool(double)> is_allowed,
                     std::function<void(double)> store) {
  const auto check = [is_allowed = std::move(is_allowed),
                      store = std::move(store)](const OptionValue& value) {
    const std::optional<double> number = parse_number(value.text);
    if (!number || !is_allowed(*number)) return false;
    store(*number);
    return true;
  };
  return {Kind::number, std::move(expected), check};
}

Field checked_integer(Index least, std::optional<Index> most, std::function<void(double)> store) {
  constexpr Index largest_exact = Index{1} << 53;
  const auto is_allowed = [=](double x) {
    return x == std::floor(x) && x >= static_cast<double>(least) &&
           x <= static_cast<double>(most.value_or(largest_exact));
  };
  Field field = checked_number(most ? format("a whole number from {} to {}", least, *most)
                                    : format("a whole number of at least {}", least),
                               is_allowed, std::move(store));
  field.kind = Kind::integer;
  return field;
}

Field input_file(std::filesystem::path& variable) { return path_field(Kind::input_file, variable); }

Field output_file(std::filesystem::path& variable) {
  return path_field(Kind::output_file, variable);
}

Field output_folder(std::filesystem::path& variable) {
  return path_field(Kind::output_folder, variable);
}

Field truth(DataPath& variable) {
  const auto store = [&variable](const OptionValue& value) {
    variable = {value.text, value.array};
    return !variable.empty();
  };
  const auto data = [&variable] { return std::span(&variable, 1); };
  return {.kind = Kind::truth, .expected = "a path", .store = store, .data = data};
}

Field samples(DataPaths& variable) {
  const auto store = [&variable](const OptionValue& value) {
    variable.push_back({value.text, value.array, value.key});
    return !value.text.empty();
  };
  const auto data = [&variable] { return std::span(variable); };
  return {.kind = Kind::samples, .expected = "a path", .store = store, .data = data};
}

}  // namespace field
}  // namespace skerry
