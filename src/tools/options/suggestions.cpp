#include <algorithm>
#include <map>

#include "core/base/patterns.h"
#include "core/base/text.h"
#include "tools/options/command_line.h"

namespace skerry {
namespace {

const std::map<std::string_view, std::string_view> command_synonyms = {
    {"classify", "run"},      {"infer", "run"},       {"predict", "run"},
    {"test", "eval"},         {"info", "inspect"},    {"profile", "bench"},
    {"finetune", "train"},    {"convert", "compile"}, {"devices", "lab devices"},
    {"submit", "lab submit"}, {"sweep", "lab sweep"}, {"help", "--help"},
    {"version", "--version"}, {"gpus", "backends"},
};

const std::multimap<std::string_view, std::string_view> flag_synonyms = {
    {"data", "samples"},    {"samples", "data"},      {"input", "data"},
    {"input", "samples"},   {"learning-rate", "lr"},  {"precision", "bits"},
    {"iterations", "runs"}, {"iterations", "epochs"}, {"gpu", "backend"},
    {"cuda", "backend"},
};

/// Whether one may be a typo for the other: it is a prefix, or they differ in one place by up to
/// two letters.
bool is_typo(std::string_view a, std::string_view b) {
  const Index shorter = std::min(std::ssize(a), std::ssize(b));
  const Index start = std::ranges::mismatch(a, b).in1 - a.begin();
  const Index end = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  const Index changed = std::max(std::ssize(a), std::ssize(b)) - std::min(start + end, shorter);
  const bool are_swapped = changed == 2 && std::ranges::is_permutation(a, b);
  return (start == shorter && shorter >= 3) || are_swapped || changed <= (shorter > 4 ? 2 : 1);
}

/// The one of `names` that `word` is a typo for. Empty if there is none.
std::string meant_by(std::string_view word, Strings names) {
  std::erase_if(names, [&](const std::string& name) { return !is_typo(word, name); });
  return names.empty() ? "" : nearest_name(word, names);
}

/// The command's flags, without their dashes.
Strings flags_of(const Schema& command) {
  Strings flags = {"help"};
  for (const Option& option : command.options) {
    if (option.has_flag() && !option.is_operand()) flags.push_back(option.flag.substr(2));
  }
  return flags;
}

}  // namespace

std::string advice_on_command(std::string_view first, std::span<const Schema> commands) {
  const Strings names = mapped(commands, &Schema::command);
  if (first.empty() || first[0] == '-')
    return format("a command must come first; the commands are {}", join(names));
  const std::string word = lowercase(first);
  const auto synonym = command_synonyms.find(word);
  const std::string meant = synonym != command_synonyms.end() ? std::string(synonym->second)
                            : word.ends_with(".onnx")         ? format("inspect {}", first)
                                                              : meant_by(word, names);
  if (meant.empty())
    return format("'{}' is not a command; the commands are {}", first, join(names));
  return format("'{}' is not a command; did you mean `skerry {}`?", first, meant);
}

std::string advice_on_flag(std::string_view word, const Schema& command,
                           std::span<const Schema> commands) {
  std::string name = lowercase(word.substr(0, word.find('=')));
  name.erase(0, name.find_first_not_of('-'));
  std::ranges::replace(name, '_', '-');
  if (name == "model") return "; the model comes first, without a flag";

  const Strings own = flags_of(command);
  const auto suggest = [](std::string_view flag) { return format("; did you mean --{}?", flag); };
  if (std::ranges::count(own, name) > 0) return suggest(name);
  for (const auto& [other, meant] : flag_synonyms) {
    if (other == name && std::ranges::count(own, meant) > 0) return suggest(meant);
  }
  const bool names_inputs = name == "data" || name == "samples" || name == "input";
  if (names_inputs && std::ranges::count(command.options, "INPUT", &Option::flag) > 0)
    return "; the files come after the model, without a flag";
  Strings takers;
  for (const Schema& other : commands) {
    if (std::ranges::count(flags_of(other), name) > 0) takers.push_back(other.command);
  }
  if (!takers.empty()) return format("; --{} is only for {}", name, join(takers));
  const std::string meant = meant_by(name, own);
  return meant.empty() ? "" : suggest(meant);
}

}  // namespace skerry
