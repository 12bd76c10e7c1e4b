#include "tools/options/command_line.h"

#include <CLI/CLI.hpp>
#include <map>

#include "core/base/text.h"
#include "skerry/session.h"

namespace skerry {
namespace {

constexpr std::size_t help_column = 24;
constexpr std::size_t help_width = 80;

/// Leaves out what CLI11 says of each option's type and number, and its doubled empty lines.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(help_column);
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const bool has_value = !option->get_positional() && option->get_expected_max() > 0;
    return has_value ? " " + option->get_type_name() : "";
  }

  /// Wraps the text, which CLI11 does not.
  std::string make_option_desc(const CLI::Option* option) const override {
    Strings lines = {""};
    for (const std::string_view word : split(option->get_description(), " ")) {
      if (help_column + lines.back().size() + word.size() >= help_width) lines.emplace_back();
      lines.back().append(lines.back().empty() ? "" : " ").append(word);
    }
    return join(lines, "\n");
  }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string text = Formatter::make_help(app, std::move(name), mode);
    for (std::size_t at = 0; (at = text.find("\n\n\n")) != std::string::npos;) text.erase(at, 1);
    return text;
  }
};

std::string examples_text(std::string_view examples) {
  std::string text = examples.empty() ? "" : "Examples:";
  for (const std::string_view line : split(examples, "\n")) text += format("\n  {}", line);
  return text;
}

CLI::Option* add_option(CLI::App& command, const Option& option, Completeness completeness) {
  const std::string names =
      option.short_flag + (option.short_flag.empty() ? "" : ",") + option.flag;
  const std::string help = option.default_text.empty()
                               ? option.help
                               : format("{} (default: {})", option.help, option.default_text);
  CLI::Option* added = nullptr;
  if (option.field.kind == Field::Kind::boolean) {
    added = command.add_flag(names, help);
  } else {
    added = command.add_option(names, CLI::callback_t(), help);
    added->type_name(option.placeholder)->take_all();
    if (option.field.kind == Field::Kind::samples) added->expected(1, -1)->allow_extra_args();
  }
  if (!option.group.empty()) added->group(option.group);
  return added->required(option.is_required &&
                         (option.is_operand() || completeness == Completeness::complete));
}

/// Says what is wrong in place of CLI11, which lists extra words backwards, and which reports a
/// mistyped flag as a missing one.
std::string explain(const CLI::ParseError& error, const CLI::App& app, const Schema& schema,
                    std::span<const Schema> commands) {
  std::string cause = error.what();
  Strings extras = app.remaining(true);
  std::erase(extras, "--");
  const auto flag =
      std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
  if (flag != extras.end()) {
    return format("did not expect '{}'{}", join(extras, " "),
                  advice_on_flag(*flag, schema, commands));
  }
  if (error.get_name() == "ArgumentMismatch" && cause.ends_with(" missing")) {
    const auto option =
        std::ranges::find(schema.options, cause.substr(0, cause.find(':')), &Option::flag);
    if (option != schema.options.end())
      return format("{0} needs a value, as in {0} {1}", option->flag, option->placeholder);
  }
  if (error.get_name() == "ExtrasError") cause = format("did not expect '{}'", join(extras, " "));
  const auto examples = split(schema.examples, "\n");
  if (examples.empty() || (extras.empty() && error.get_name() != "RequiredError")) return cause;
  return format("{}\nFor example: {}", cause, examples[0]);
}

UsageError wrong_usage(std::string_view cause, std::string_view command = "") {
  return UsageError(
      format("{}\nSee `skerry {}{}--help`.", cause, command, command.empty() ? "" : " "));
}

/// Another command's -o names a file, so this is an easy mistake.
void check_folder_name(const std::string& name) {
  std::error_code missing;
  require(std::filesystem::exists(name, missing) ||
              !(name.ends_with(".onnx") || name.ends_with(".npy") || name.ends_with(".npz")),
          "here -o names a folder, but '{}' is a file's name; leave out its ending", name);
}

}  // namespace

CommandLine split_command_line(const Strings& words, std::span<const Schema> commands,
                               Completeness completeness) {
  const std::string first = words.empty() ? "" : words[0];
  const auto schema = std::ranges::find(commands, first, &Schema::command);
  if (schema == commands.end() && first != "-h" && first != "--help" && first != "--version")
    throw wrong_usage(advice_on_command(first, commands));

  CLI::App app("Skerry runs, trains, quantizes and compiles ONNX models.", "skerry");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", format("skerry {}", version()), "Print the version");
  app.require_subcommand(1);
  std::string examples;  // The first of each command
  std::map<const CLI::Option*, std::size_t> indices;
  for (const Schema& each : commands) {
    CLI::App& command = *app.add_subcommand(each.command, each.summary)->group("Commands");
    examples += each.examples.substr(0, each.examples.find('\n', 1));
    if (each.command != first) continue;
    command.footer(examples_text(each.examples));
    for (std::size_t i = 0; i < each.options.size(); ++i) {
      if (each.options[i].has_flag())
        indices[add_option(command, each.options[i], completeness)] = i;
    }
  }
  app.footer(examples_text(examples) + "\n\n`skerry COMMAND --help` lists the flags of a command.");

  try {
    app.parse(Strings(words.rbegin(), words.rend()));
    if (schema == commands.end()) throw wrong_usage(advice_on_command(first, commands));
    CommandLine line = {static_cast<std::size_t>(schema - commands.begin())};
    for (const CLI::Option* parsed : app.get_subcommand(first)->parse_order()) {
      const auto unseen = indices.extract(parsed);
      if (unseen.empty()) continue;
      const Option& option = schema->options[unseen.mapped()];
      if (option.field.kind != Field::Kind::boolean) {
        line.options.push_back({unseen.mapped(), parsed->results()});
      } else if (parsed->as<bool>()) {
        line.options.push_back({unseen.mapped(), {option.is_negated ? "false" : "true"}});
      }
    }
    return line;
  } catch (const CLI::CallForHelp&) {
    throw HelpRequest{app.help()};
  } catch (const CLI::CallForVersion& call) {
    throw HelpRequest{format("{}\n", call.what())};
  } catch (const CLI::ParseError& error) {
    if (schema == commands.end()) throw wrong_usage(error.what());
    throw wrong_usage(explain(error, app, *schema, commands), first);
  }
}

void apply_command_line(const CommandLine& line, Schema schema) {
  try {
    for (const auto& [index, texts] : line.options) {
      Option& option = schema.options[index];
      option.set(mapped(texts, [](const std::string& text) { return OptionValue{text}; }),
                 Spelling::flag);
      if (option.field.kind == Field::Kind::output_folder) check_folder_name(texts.back());
    }
    schema.finish();
  } catch (const Error& error) {
    throw wrong_usage(error.what(), schema.command);
  }
}

}  // namespace skerry
