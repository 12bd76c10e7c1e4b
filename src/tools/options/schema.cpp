#include "tools/options/schema.h"

#include "core/base/patterns.h"
#include "core/base/text.h"

namespace skerry {
namespace {

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

/// Such as "fp32 or bf16". For Python, the choices that are no numbers are in quotes.
std::string choices_text(Strings choices, Spelling spelling) {
  for (std::string& choice : choices) {
    if (spelling == Spelling::keyword && !parse_number(choice)) choice = format("'{}'", choice);
  }
  if (choices.size() > 4) return "one of " + join(choices);
  return format("{} or {}", join(std::span(choices).first(choices.size() - 1)), choices.back());
}

[[noreturn]] void reject_value(const Option& option, const OptionValue& value, Spelling spelling) {
  const Field& field = option.field;
  std::string advice = option.advice;
  if (!field.choices.empty() && value.text.size() > 2) {
    const std::string& nearest = nearest_name(value.text, field.choices);
    if (edit_distance(value.text, nearest) <= 2) advice = format("did you mean '{}'?", nearest);
  }
  throw UsageError(
      format("{} {} {}, but got '{}{}'{}{}", option.name(spelling),
             spelling == Spelling::keyword ? "must be" : "needs",
             field.choices.empty() ? field.expected : choices_text(field.choices, spelling),
             value.key ? *value.key + ": " : "", value.text, advice.empty() ? "" : "; ", advice));
}

}  // namespace

std::string Option::name(Spelling spelling) const {
  if (spelling == Spelling::flag) return flag;
  if (spelling == Spelling::keyword) return keyword;
  return is_negated || is_operand() ? replaced(keyword, '_', '-') : flag.substr(2);
}

void Option::set(std::span<const OptionValue> values, Spelling spelling) {
  if (values.empty() && !if_empty.empty())
    throw UsageError(format("{} is empty, which {}", name(spelling), if_empty));
  is_given = true;
  if (!field.is_repeatable() && !values.empty()) values = values.last(1);
  for (const OptionValue& value : values) {
    // Python has lists of its own, so a name that comes from there may hold a comma.
    if (field.kind == Field::Kind::names && spelling != Spelling::keyword) {
      const auto names = split(value.text, ",");
      if (names.empty()) reject_value(*this, value, spelling);
      for (const std::string_view name : names) {
        if (!field.store({std::string(name)})) reject_value(*this, {std::string(name)}, spelling);
      }
    } else if (!field.store(value)) {
      reject_value(*this, value, spelling);
    }
  }
}

void Schema::add(std::string_view usage, Field field, std::string help, OptionTraits traits) {
  Option& option = options.emplace_back(Option{std::move(traits)});
  const auto words = split(usage, " ");
  const auto flags = split(words[0], ",");
  option.flag = flags.back();
  if (flags.size() > 1) option.short_flag = flags[0];
  if (words.size() > 1) option.placeholder = words[1];
  option.help = std::move(help);
  option.group = group_;
  if (option.keyword.empty()) {
    const std::string_view name = flags.back().substr(option.is_operand() ? 0 : 2);
    option.keyword = replaced(lowercase(name), '-', '_');
  }
  if (option.default_text.empty() && field.text && field.kind != Field::Kind::boolean)
    option.default_text = field.text();
  option.field = std::move(field);
}

Option& Schema::at(std::string_view name, Spelling spelling) {
  for (Option& option : options) {
    if (option.name(spelling) == name) return option;
  }
  throw UsageError(format("there is no setting '{}'", name));
}

void Schema::set(std::string_view key, std::string text) {
  const OptionValue value = {std::move(text)};
  at(key, Spelling::key).set({&value, 1}, Spelling::key);
}

void Schema::finish() {
  for (const Option& option : options) {
    if (!option.is_given) continue;
    if (!option.needs.empty() && !at(option.needs).is_given)
      throw UsageError(format("{} requires {}", option.flag, option.needs));
    if (!option.excludes.empty() && at(option.excludes).is_given)
      throw UsageError(format("{} excludes {}", option.flag, option.excludes));
  }
  for (const auto& rule : rules_) rule();
}

}  // namespace skerry
