#include "tools/options/field.h"

#include <array>
#include <map>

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

Field path_field(Kind kind, std::filesystem::path& variable) {
  Field field = parsed(variable, kind, "a path", as_given, is_not_empty);
  field.path = &variable;
  return field;
}

std::optional<double> parse_bytes(std::string_view text) {
  static const std::map<std::string, double> units = {
      {"", 1},         {"b", 1},      {"k", 0x1p10},  {"kb", 0x1p10},
      {"kib", 0x1p10}, {"m", 0x1p20}, {"mb", 0x1p20}, {"mib", 0x1p20}};
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = units.find(lowercase(trimmed(text.substr(end))));
  if (unit == units.end()) return {};
  return parse_number(text.substr(0, end)).value_or(0) * unit->second;
}

}  // namespace

Field boolean(bool& variable) {
  Field field = one_of<bool>(variable, {{"true", true}, {"false", false}});
  field.kind = Kind::boolean;
  return field;
}

Field text(std::string& variable) {
  return parsed(variable, Kind::text, "text", as_given, [](const std::string&) { return true; });
}

Field names(Strings& variable) {
  const auto store = [&variable](const OptionValue& value) {
    variable.push_back(value.key.value_or(value.text));
    return true;
  };
  return {Kind::names, "names with commas between them", store};
}

Field bytes(std::optional<Index>& variable) {
  return parsed(variable, Kind::bytes, "a size such as 65536, 64K or 1M", parse_bytes,
                [](double count) { return count >= 1 && count < 0x1p40; });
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
