// The schemas of the commands, for Python's keywords and for the lab.

#include "module.h"

#include "tools/commands/invocation.h"

namespace skerry::python {
namespace {

nb::dict option_to_python(const Option& option) {
  const Field& field = option.field;
  nb::dict result;
  result["flag"] = text_to_python(option.flag);
  result["short_flag"] = text_to_python(option.short_flag);
  result["keyword"] = text_to_python(option.keyword);
  result["placeholder"] = text_to_python(option.placeholder);
  result["help"] = text_to_python(option.help);
  result["group"] = text_to_python(option.group);
  result["kind"] = text_to_python(name_of(field.kind));
  result["choices"] = list_of(field.choices, text_to_python);
  result["default"] = text_to_python(option.default_text);
  result["value"] = text_to_python(field.text ? field.text() : "");
  result["is_required"] = option.is_required;
  result["is_negated"] = option.is_negated;
  result["has_flag"] = option.has_flag();
  result["has_keyword"] = option.has_keyword();
  result["in_sweeps"] = option.scope == Scope::everywhere;
  return result;
}

nb::dict options_to_python() {
  nb::dict result;
  for (const Schema& schema : command_schemas())
    result[text_to_python(schema.command)] = list_of(schema.options, option_to_python);
  return result;
}

nb::object split_words(nb::handle words) {
  CommandLine line;
  try {
    line = split_command_line(texts_from_python(words), command_schemas(), Completeness::partial);
  } catch (const HelpRequest&) {
    return nb::none();
  }
  nb::list pairs;
  for (const auto& [index, values] : line.options) {
    const Option& option = command_schemas()[line.command].options[index];
    const bool is_switch = option.field.kind == Field::Kind::boolean;
    for (const std::string& value : values) {
      pairs.append(nb::make_tuple(text_to_python(option.flag),
                                  is_switch ? nb::none() : text_to_python(value)));
    }
  }
  return pairs;
}

void check_words(nb::handle words) {
  Invocation invocation = parse_invocation(texts_from_python(words));
  resolve_board(invocation);
}

}  // namespace

void read_options(const nb::dict& given, Schema schema, Lenders& lenders) {
  for (const auto [keyword, entries] : given) {
    std::vector<OptionValue> values;
    for (const nb::handle entry : entries) {
      OptionValue& value = values.emplace_back(OptionValue{text_from_python(entry[0], "a value")});
      if (!entry[1].is_none()) value.key = text_from_python(entry[1], "each key");
      if (!entry[2].is_none()) value.array = numbers_from_python(entry[2], value.text, lenders);
    }
    schema.at(text_from_python(keyword, "a keyword"), Spelling::keyword)
        .set(values, Spelling::keyword);
  }
  schema.finish();
}

void bind_options(nb::module_& module) {
  module.def("options", options_to_python);
  module.def("split_command_line", split_words, "words"_a);
  module.def("check_command_line", check_words, "words"_a);
}

}  // namespace skerry::python
