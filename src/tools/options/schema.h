#pragma once

// A schema declares each option of a command once. The command line, Python's keywords, the public
// C++ `train`, the lab, sweep files, the list of a command's files and the manual all read it.

#include "tools/options/field.h"

namespace skerry {

/// The options make no sense, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The interfaces that offer an option. Paths and operands are never keys of a sweep's sections.
enum class Scope {
  everywhere,
  no_sweeps,     ///< A sweep sets it itself, or has no use for it
  command_line,  ///< Only as a flag
  python,        ///< Only as a keyword
  internal,      ///< Set by Skerry's own code, and shown to no user
};

/// How the user names an option: `--batch-size`, Python's `batch_size`, or the key `batch-size`.
enum class Spelling { flag, keyword, key };

/// What only some options need to declare.
struct OptionTraits {
  bool is_required = false;
  Scope scope = Scope::everywhere;

  /// The default as the help describes it, where the variable's first value does not say it.
  std::string default_text;

  std::string keyword;  ///< Python's name, where that is not the flag's with _ for -

  /// The switch sets its variable to false. Its `keyword` names the variable, and so the opposite.
  bool is_negated = false;

  std::string needs;     ///< A flag that must be given with this one
  std::string excludes;  ///< A flag that must not be
  std::string advice;    ///< Ends the error for a bad value
  std::string if_empty;  ///< Why an empty list is an error, if it is one

  /// For an input file that leads to others, as a model does to its external weights: all of them.
  std::function<Paths()> files;
};

struct Option : OptionTraits {
  std::string flag;         ///< Such as "--output", or "MODEL" for an operand
  std::string short_flag;   ///< Such as "-o", or empty
  std::string placeholder;  ///< Stands for the value in the help. Empty for a switch
  std::string help;
  std::string group;  ///< Its heading in the help, or empty
  Field field;
  bool is_given = false;

  bool is_operand() const { return !flag.starts_with('-'); }
  bool has_flag() const { return scope != Scope::python && scope != Scope::internal; }
  bool has_keyword() const { return scope != Scope::command_line && scope != Scope::internal; }
  std::string name(Spelling spelling) const;

  /// Checks and stores `values`, of which only the last counts unless the option is repeatable.
  /// Throws `UsageError`, which names the option as it was spelled.
  void set(std::span<const OptionValue> values, Spelling spelling);
};

/// The options of one command. It refers to the variables that take their values, so it must not
/// outlive those.
class Schema {
 public:
  std::string command;
  std::string summary;
  std::string examples;  ///< Command lines, each after a line break
  std::vector<Option> options;

  explicit Schema(std::string command = "", std::string summary = "", std::string examples = "")
      : command(std::move(command)), summary(std::move(summary)), examples(std::move(examples)) {}

  /// `usage` is as the help shows it: "--bgr", "--top K", "-o,--output DIR" or "MODEL". `help` is
  /// a phrase with no full stop at its end, and does not state the default.
  void add(std::string_view usage, Field field, std::string help, OptionTraits traits = {});

  /// Puts the options that are added next under `heading`.
  void begin_group(std::string heading) { group_ = std::move(heading); }

  /// For what involves several options. `finish` calls it, and it may throw or set variables.
  void add_rule(std::function<void()> rule) { rules_.push_back(std::move(rule)); }

  /// Throws if there is no such option.
  Option& at(std::string_view name, Spelling spelling = Spelling::flag);

  /// Sets one option from text, such as `("batch-size", "64")`.
  void set(std::string_view key, std::string text);

  /// Checks the options against each other, once all are set. Throws `UsageError`.
  void finish();

 private:
  std::string group_;
  std::vector<std::function<void()>> rules_;
};

}  // namespace skerry
