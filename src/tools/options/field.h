#pragma once

// The types of options. Each function of `field` ties one to the variable that takes its value.

#include <functional>
#include <span>

#include "core/base/error.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/attributes.h"
#include "tools/options/data_path.h"

namespace skerry {

/// One value of an option, as a user gave it.
struct OptionValue {
  std::string text;

  /// Only for an entry of a Python dict. On the command line, the key is a part of `text`.
  std::optional<std::string> key;

  Tensor array;  ///< Only for data in memory, which `text` then names in messages
};

/// An option's type and range, and where its value goes.
struct Field {
  /// Tells each interface what to accept, and how to turn it into text.
  enum class Kind {
    boolean,
    integer,
    number,
    bytes,  ///< A count, or text such as 64K
    text,
    choice,
    sizes,    ///< Whole numbers with x between them
    numbers,  ///< Numbers with commas between them
    names,    ///< A list that grows with each value
    mapping,  ///< KEY=VALUE, which may be repeated
    input_file,
    truth,    ///< A path that is read, or an array
    samples,  ///< Several of those, each for one input of the model
    output_file,
    output_folder,
  };

  Kind kind = Kind::text;

  /// What a value must be, such as "a number above 0". The error for a bad one says this.
  std::string expected;

  /// Stores one value, or returns false if it is not as expected.
  std::function<bool(const OptionValue&)> store;

  /// The variable's value, in the form that `store` reads. It may be unset, or give empty text.
  std::function<std::string()> text;

  Strings choices;

  // For the kinds that name files, one of these gives access to the paths.
  std::filesystem::path* path = nullptr;
  std::function<std::span<DataPath>()> data;

  bool is_repeatable() const {
    return kind == Kind::names || kind == Kind::mapping || kind == Kind::samples;
  }
  bool is_written() const { return kind == Kind::output_file || kind == Kind::output_folder; }
};

/// The enumerator's name.
std::string_view name_of(Field::Kind kind);

namespace field {

Field boolean(bool& variable);
Field text(std::string& variable);
Field names(Strings& variable);

/// Reads a size such as 65536, 64K or 1.5MiB. K and M are powers of 1024, as in data sheets.
Field bytes(std::optional<Index>& variable);

/// Takes its `choices` in any letter case, and with _ for -. `store` gets the position of one.
Field choice(const Strings& choices, std::function<void(std::size_t)> store);

Field input_file(std::filesystem::path& variable);
Field truth(DataPath& variable);
Field samples(DataPaths& variable);
Field output_file(std::filesystem::path& variable);
Field output_folder(std::filesystem::path& variable);

template <class Variable>
std::string text_of(const Variable& variable) {
  if constexpr (requires { variable.has_value(); }) {
    return variable ? text_of(*variable) : "";
  } else if constexpr (std::is_arithmetic_v<Variable>) {
    return format("{}", variable);
  } else {
    return variable;
  }
}

/// For a number or a text. `parse` gives an optional value, which `is_allowed` then judges.
template <class Variable, class Parse, class IsAllowed>
Field parsed(Variable& variable, Field::Kind kind, std::string expected, Parse parse,
             IsAllowed is_allowed) {
  const auto store = [&variable, parse, is_allowed](const OptionValue& given) {
    const auto value = parse(given.text);
    if (!value || !is_allowed(*value)) return false;
    variable = *value;  // NOLINT(bugprone-optional-value-conversion): it need not be an optional
    return true;
  };
  return {kind, std::move(expected), store, [&variable] { return text_of(variable); }};
}

inline std::optional<std::string> as_given(const std::string& text) { return text; }

/// An empty text is likely a shell variable that is not set. It must not pass for no value at all.
inline bool is_not_empty(const std::string& text) { return !text.empty(); }

/// `variable` has an integer type that holds the whole range, or is an optional one.
template <class Variable>
Field integer(Variable& variable, Index least, std::optional<Index> most = {}) {
  const std::string range =
      most ? format("from {} to {}", least, *most) : format("of at least {}", least);
  return parsed(variable, Field::Kind::integer, "a whole number " + range, parse_whole,
                [=](Index x) { return x >= least && x <= most.value_or(x); });
}

/// `variable` is a float or a double, or an optional one. The number is always finite.
template <class Variable>
Field number(Variable& variable, std::string expected, bool (*is_allowed)(double)) {
  return parsed(variable, Field::Kind::number, std::move(expected), parse_number, is_allowed);
}

/// `variable` is a `Value`, or an optional one.
template <class Value, class Variable>
Field one_of(Variable& variable, const std::vector<std::pair<std::string, Value>>& choices) {
  Field field = choice(mapped(choices, [](const auto& entry) { return entry.first; }),
                       [&variable, choices](std::size_t i) { variable = choices[i].second; });
  field.text = [&variable, choices] {
    for (const auto& [name, value] : choices) {
      if (variable == value) return name;
    }
    return std::string();
  };
  return field;
}

}  // namespace field
}  // namespace skerry
