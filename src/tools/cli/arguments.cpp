#include "tools/cli/arguments.h"

#include "tools/data/flag_values.h"

#include <CLI/CLI.hpp>
#include <climits>

#include "core/base/text.h"
#include "skerry/session.h"
#include "tools/cli/quantize_flags.h"
#include "tools/cli/suggestions.h"
#include "tools/cli/train_flags.h"

namespace skerry::cli {
namespace {

constexpr const char* examples = R"(Examples:
  skerry run resnet50.onnx photo.jpg --preprocess imagenet --labels labels.json
  skerry eval mnist.onnx --data images.idx.gz --truth labels.idx.gz
  skerry inspect model.onnx
  skerry bench model.onnx --threads 1 --profile
  skerry quantize model.onnx --samples photos/ --preprocess unit -o model.int8.onnx
  skerry train model.onnx --data x.npy --truth y.npy -o trained
  skerry compile model.onnx --target cortex-m4 --samples x.npy -o firmware

`skerry COMMAND --help` lists the flags of a command.)";

constexpr const char* run_examples = R"(Examples:
  skerry run resnet50.onnx photo.jpg --preprocess imagenet --labels labels.json
  skerry run resnet50.onnx photos/ --preprocess imagenet --top 1 --json
  skerry run filter.onnx audio=clip.npy state=zeros.npy -o outputs)";

constexpr const char* eval_examples = R"(Examples:
  skerry eval mnist.onnx --data images.idx.gz --truth labels.idx.gz
  skerry eval resnet50.onnx --data val/ --truth val.tsv --preprocess imagenet
  skerry eval pets.onnx --data class_folders/ --labels labels.txt)";

constexpr const char* inspect_examples = R"(Examples:
  skerry inspect model.onnx
  skerry inspect detector.onnx --shape images=1x3x640x640 --json
  skerry inspect kws.onnx --target cortex-m4 --ram 64K
  skerry inspect detector.onnx --target tda4vm --deny Resize)";

constexpr const char* bench_examples = R"(Examples:
  skerry bench resnet50.onnx --threads 1
  skerry bench resnet50.onnx --shape 8x3x224x224 --seconds 10 --json
  skerry bench detector.onnx street.jpg --preprocess raw --profile
  skerry bench detector.onnx --report detector.html
  skerry bench firmware/ --device qemu)";

constexpr const char* quantize_examples = R"(Examples:
  skerry quantize resnet50.onnx --samples photos/ --preprocess imagenet -o int8.onnx
  skerry quantize kws.onnx --samples x.npy --truth y.npy -o int8.onnx --report kws.html
  skerry quantize model.onnx --samples x.npz --bits mixed --min-snr 35 -o mixed.onnx)";

constexpr const char* train_examples = R"(Examples:
  skerry train mnist.onnx --data images.idx.gz --truth labels.idx.gz --reinit -o trained
  skerry train resnet18.onnx --data class_folders/ --preprocess imagenet --only layer4 -o pets
  skerry train filter.onnx --data x.npy --truth y.npy --loss l1 -o filter --resume
  skerry train artifacts.zip --config config.json -o trained)";

constexpr const char* compile_examples = R"(Examples:
  skerry compile kws.onnx --target cortex-m4 --samples x.npy -o firmware
  skerry compile vww.int8.onnx --target cortex-m55 --ram 32K -o firmware --report vww.html
  skerry eval firmware --data x.npy --truth y.npy --device qemu
  skerry compile resnet18.onnx --target nvdla-small --samples photos --preprocess imagenet -o dla)";

constexpr const char* input_help =
    "Images, arrays (.npy, .npz, .pb, .bin, IDX) or folders\nof them; NAME=PATH feeds one input of "
    "several, and\nFILE.npz:ARRAY chooses one array of several";

/// Leaves out what CLI11 says of each option's type and number, and its doubled empty lines.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(24);
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const bool has_value = !option->get_positional() && option->get_expected_max() > 0;
    return has_value ? " " + option->get_type_name() : "";
  }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string text = Formatter::make_help(app, std::move(name), mode);
    for (std::size_t at = 0; (at = text.find("\n\n\n")) != std::string::npos;) text.erase(at, 1);
    return text;
  }
};

using Setter = std::function<void(const std::string&)>;

/// An option with one value. If it is given twice, the last counts.
CLI::Option* add_value(CLI::App& app, const std::string& name, const char* value, const char* help,
                       const Setter& set) {
  return app.add_option_function<std::string>(name, set, help)->type_name(value)->take_last();
}

CLI::Option* add_path(CLI::App& app, const std::string& name, const char* value, const char* help,
                      std::filesystem::path& path) {
  return add_value(app, name, value, help, [&path, name](const std::string& text) {
    // Likely a shell variable that is not set. It must not pass for the flag left out.
    require(!text.empty(), "{} needs a path, but got an empty one",
            name.substr(name.find(',') + 1));
    path = text;
  });
}

CLI::Option* add_output_folder(CLI::App& app, const char* help, std::filesystem::path& folder) {
  return add_path(app, "-o,--output", "DIR", help, folder)->each([](const std::string& text) {
    std::error_code missing;
    require(std::filesystem::exists(text, missing) ||
                !(text.ends_with(".onnx") || text.ends_with(".npy") || text.ends_with(".npz")),
            "here -o names a folder, but '{}' is a file's name; leave out its ending", text);
  });
}

/// An option that may be repeated, or that has no value if `value` is null.
CLI::Option* add_repeatable(CLI::App& app, const char* name, const char* value, const char* help,
                            const Setter& set) {
  if (value == nullptr) return app.add_flag_callback(name, [set] { set(""); }, help);
  const auto set_each = [set](const Strings& texts) { std::ranges::for_each(texts, set); };
  return app.add_option_function<Strings>(name, set_each, help)
      ->type_name(value)
      ->allow_extra_args(false);
}

void add_threads(CLI::App& app, int& threads, const char* help) {
  add_value(app, "--threads", "N", help,
            [&](const std::string& text) { threads = parse_threads(text); });
}

void add_class_axis(CLI::App& app, ModelOptions& options) {
  add_value(app, "--class-axis", "N", "The output's axis of classes, if the model does not tell",
            [&](const std::string& text) { options.class_axis = parse_class_axis(text); });
}

void add_shapes(CLI::App& app, std::map<std::string, Shape>& shapes) {
  app.add_option_function<std::vector<std::string>>(
         "--shape", [&](const std::vector<std::string>& values) { shapes = parse_shapes(values); },
         "An input's open sizes, such as x=1x3x224x224;\nNAME= may be left out for the only input")
      ->type_name("NAME=SIZES")
      ->allow_extra_args(false);
}

void add_pixel_flags(CLI::App& app, Preprocess& preprocess) {
  constexpr const char* group = "Pixels (fitted to the model, and scaled as it or these flags say)";
  const auto add = [&](const char* name, const char* value, const char* help) {
    add_value(app, format("--{}", name), value, help, [&preprocess, name](const std::string& text) {
      preprocess.set(name, text);
    })->group(group);
  };
  add("preprocess", "NAME",
      "imagenet, unit (0..1), signed (-1..1), raw (0..255),\nor none to disregard the model's "
      "metadata");
  add("resize", "SIZE", "The shorter side, such as 256, or HEIGHTxWIDTH");
  add("crop", "SIZE", "From the centre, such as 224, or HEIGHTxWIDTH");
  add("scale", "FACTOR", "Multiplies pixels of 0..255, such as 1 or 1/255");
  add("mean", "R,G,B", "Subtracted after scaling; one value or one a channel");
  add("std", "R,G,B", "Divides after that; one value or one a channel");
  app.add_flag_callback(
         "--bgr", [&] { preprocess.set("bgr", "true"); }, "Feed blue first")
      ->group(group);
  app.add_flag_callback(
         "--letterbox", [&] { preprocess.set("letterbox", "true"); },
         "Keep the proportions, and pad with gray")
      ->group(group);
}

void add_target_flags(CLI::App& app, const Target*& target, Budget& budget,
                      std::optional<int>& max_subgraphs) {
  CLI::Option* chosen =
      add_value(app, "--target", "NAME", "One of those that `skerry targets` lists",
                [&](const std::string& text) { target = &find_target(text); });
  add_value(app, "--ram", "SIZE", "The most RAM that it may take, such as 64K",
            [&](const std::string& text) { budget.ram = parse_bytes("--ram", text); })
      ->needs(chosen);
  add_value(app, "--flash", "SIZE", "The most flash that it may take, such as 1M",
            [&](const std::string& text) { budget.flash = parse_bytes("--flash", text); })
      ->needs(chosen);
  add_value(app, "--max-subgraphs", "N", "The most parts to give an accelerator",
            [&](const std::string& text) {
              const Index most = parse_count("--max-subgraphs", text, 0);
              max_subgraphs = static_cast<int>(std::min<Index>(most, INT_MAX));
            })
      ->needs(chosen);
}

/// `run_if_remote` finds out what the name stands for.
void add_device(CLI::App& app, ModelOptions& options, const char* help) {
  add_value(app, "--device", "NAME", help, [&](const std::string& text) {
    require(!text.empty(), "--device needs a name, such as local or ssh:pi@rpi5.local");
    options.board = text;
  });
}

void add_model_flags(CLI::App& app, ModelOptions& options, bool only_runs = true) {
  add_shapes(app, options.data.shapes);
  add_threads(app, options.threads, "Default, or 0: one for each usable core");
  if (only_runs) {
    add_device(
        app, options,
        "local (default), ssh:[USER@]HOST[:PORT], a saved name,\nor qemu for a compiled folder");
    add_value(app, "--precision", "NAME", "fp32 (default), or bf16 on a CPU that has it",
              [&](const std::string& text) {
                require(
                    text == "fp32" || text == "bf16",
                    "--precision needs fp32 or bf16, but got '{}'{}", text,
                    text.starts_with("int") ? "; `skerry quantize` makes a model of integers" : "");
                options.precision = text == "bf16" ? Precision::bf16 : Precision::f32;
              });
  }
  add_pixel_flags(app, options.data.preprocess);
}

void add_flags(CLI::App& app, RunOptions& options) {
  app.add_option("INPUT", options.inputs, input_help)->required();
  add_path(app, "--labels", "FILE", "Names of the classes: JSON, or one a line", options.labels);
  add_value(app, "--top", "K", "How many classes to show (default 5)",
            [&](const std::string& text) { options.top = parse_count("--top", text); });
  add_output_folder(app, "Write each output there as a .npy file", options.output_folder);
  add_model_flags(app, options);
}

void add_flags(CLI::App& app, EvalOptions& options) {
  app.add_option("--data", options.inputs, input_help)->type_name("PATH...")->required();
  add_path(app, "--truth", "FILE",
           "Each sample's class: an array, or lines of file name\nand class; a folder of class "
           "folders needs none",
           options.truth);
  add_path(app, "--labels", "FILE", "Names of the classes, if the truth goes by name",
           options.labels);
  add_value(app, "--score-output", "NAME", "The output to judge, if several could be the scores",
            [&](const std::string& text) { options.score_output = text; });
  add_class_axis(app, options);
  add_model_flags(app, options);
}

void add_flags(CLI::App& app, FitOptions& options) {
  add_shapes(app, options.shapes);
  add_threads(app, options.threads, "To work out the memory for (default 1)");
  add_target_flags(app, options.target, options.budget, options.max_subgraphs);
  const auto add_names = [&](const char* flag, const char* value, const char* help, Strings& list) {
    add_repeatable(app, flag, value, help, [flag, &list](const std::string& text) {
      append_names(list, flag, text);
    })->needs("--target");
  };
  add_names("--deny", "OPS", "Operators to keep in float, on the CPU", options.denied_operators);
  add_names("--deny-nodes", "NAMES", "Layers to keep in float, on the CPU", options.denied_nodes);
  add_value(app, "--bits", "WIDTH", "8 (default), or 16 on an accelerator that has it",
            [&](const std::string& text) {
              require(text == "8" || text == "16", "--bits needs 8 or 16, but got '{}'", text);
              options.bits = text == "8" ? quantization::Bits::eight : quantization::Bits::sixteen;
            })
      ->needs("--target");
  for (const char* flag :
       {"--target", "--ram", "--flash", "--max-subgraphs", "--deny", "--deny-nodes", "--bits"})
    app.get_option(flag)->group("What `compile` would make of it");
}

void add_flags(CLI::App& app, BenchOptions& options) {
  app.add_option("INPUT", options.inputs, "Files as for `run`; without any, inputs are random");
  app.add_flag("--profile", options.profile, "Add the time and speed of each layer");
  CLI::Option* seconds = add_value(
      app, "--seconds", "S", "How long to measure (default 2)", [&](const std::string& text) {
        options.seconds = parse_number(text).value_or(0);
        require(options.seconds > 0, "--seconds needs a number above 0, but got '{}'", text);
      });
  add_value(app, "--runs", "N", "Measure this many runs instead", [&](const std::string& text) {
    options.runs = parse_count("--runs", text);
  })->excludes(seconds);
  add_model_flags(app, options);
}

void add_quantizer_flags(CLI::App& app, QuantizeOptions& options, bool has_target) {
  app.add_option("--samples", options.inputs, input_help)->type_name("PATH...");
  add_value(
      app, "--max-samples", "N", "Use at most this many, spread over all",
      [&](const std::string& text) { options.max_samples = parse_count("--max-samples", text); });
  add_repeatable(
      app, "--state", "IN=OUT",
      "The samples are a stream, in which that input gets\nthat output of the run before",
      [&](const std::string& text) {
        const std::size_t at = text.find('=');
        require(at != std::string::npos, "--state needs INPUT=OUTPUT, but got '{}'", text);
        options.state[text.substr(0, at)] = text.substr(at + 1);
      });
  add_path(app, "--truth", "FILE", "Each sample's class, to measure accuracy", options.truth);
  add_path(app, "--labels", "FILE", "Names of the classes, if the truth or folders go by name",
           options.labels);
  add_class_axis(app, options);
  for (const SettingFlag& flag : quantize_flags()) {
    if (has_target && flag.is_up_to_target) continue;
    add_repeatable(app, flag.name, flag.value, flag.help, [&](const std::string& text) {
      flag.set(options.settings, text);
    })->group(flag.group);
  }
  add_model_flags(app, options, false);
}

void add_flags(CLI::App& app, QuantizeOptions& options) {
  add_path(app, "-o,--output", "FILE", "The quantized ONNX file to write", options.output)
      ->required();
  add_quantizer_flags(app, options, false);
  app.get_option("--samples")->required();
}

void add_flags(CLI::App& app, CompileOptions& options) {
  add_target_flags(app, options.target, options.budget, options.max_subgraphs);
  app.get_option("--target")->required();
  add_output_folder(app, "For build/, report.json and what emulation needs", options.output)
      ->required();
  add_value(app, "--name", "NAME", "Starts each name in the code (default: the file's)",
            [&](const std::string& text) { options.name = text; });
  app.add_flag(
      "--float", options.keeps_float,
      "Compile a float model without quantizing it; for an\naccelerator, only try the split");
  add_quantizer_flags(app, options, true);
}

void add_flags(CLI::App& app, TrainOptions& options) {
  app.add_option("--data", options.inputs, input_help)->type_name("PATH...");
  app.parse_complete_callback([&app] {
    if (app.count("--data") + app.count("--config") == 0) throw CLI::RequiredError("--data");
  });
  add_path(app, "--truth", "PATH",
           "Each sample's class, or the output that it should\ngive; a folder of class folders "
           "needs none",
           options.truth);
  app.add_option("--test-data", options.test_inputs,
                 "Measured after each epoch, and not learned from")
      ->type_name("PATH...");
  add_path(app, "--test-truth", "PATH", "The truth of the test data", options.test_truth);
  add_path(app, "--labels", "FILE", "Names of the classes, in the model's order", options.labels);
  add_path(
      app, "--config", "FILE",
      "A VLab config.json, which names the data if MODEL is\na zip or folder of ONNX Runtime's "
      "training artifacts",
      options.config);
  add_output_folder(app, "For model.onnx, checkpoint and report.json", options.output)->required();
  for (const TrainFlag& flag : train_flags) {
    add_repeatable(app, flag.name, flag.value, flag.help, [&](const std::string& text) {
      const std::string name = flag.name;
      const bool is_negated = name.starts_with("--no-");
      options.set(name.substr(is_negated ? 5 : 2),
                  flag.value != nullptr ? text : format("{}", !is_negated));
    })->group(flag.group);
  }
  add_device(app, options, "local (default), ssh:[USER@]HOST[:PORT], or a saved name");
  add_model_flags(app, options, false);
}

void add_report(CLI::App& app, std::filesystem::path& report) {
  add_value(app, "--report", "FILE.html", "Also write a page that needs no network",
            [&](const std::string& text) {
              // With its name forgotten, the flag would take a data file's, and replace that.
              const std::string name = lowercase(text);
              require(name.ends_with(".html") || name.ends_with(".htm"),
                      "--report needs a file name that ends in .html, but got '{}'", text);
              report = text;
            });
}

template <class Options>
void add_command(CLI::App& app, Invocation& invocation, const char* name, const char* summary,
                 const char* footer) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(name, summary)->group("Commands")->footer(footer);
  constexpr bool only_runs = std::is_same_v<Options, RunOptions> ||
                             std::is_same_v<Options, EvalOptions> ||
                             std::is_same_v<Options, BenchOptions>;
  add_path(command, "MODEL", "",
           only_runs ? "An ONNX file, or a folder that `compile` wrote" : "An ONNX file",
           options->model)
      ->required();
  add_flags(command, *options);
  command.add_flag("--json", invocation.json, "Print JSON in place of tables");
  add_report(command, invocation.report);
  command.callback([&invocation, options] {
    if constexpr (std::is_same_v<Options, BenchOptions>) {
      options->profile |= !invocation.report.empty();
    }
    if constexpr (std::is_base_of_v<QuantizeOptions, Options>) check_flags(options->settings);
    invocation.command = *options;
  });
}

void add_demo(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<DemoOptions>();
  CLI::App& command =
      *app.add_subcommand("demo", "Train a small network, and take it to a Cortex-M4 under QEMU")
           ->group("Commands")
           ->footer("");
  add_output_folder(command, "For the models and report.html (default skerry-demo)",
                    options->output);
  add_path(
      command, "--data", "DIR",
      "Holds Fashion-MNIST's four .gz files (default: those\nof Debian's dataset-fashion-mnist)",
      options->data);
  add_value(
      command, "--epochs", "N",
      format("Passes through the data (default {})", options->epochs).c_str(),
      [options](const std::string& text) { options->epochs = parse_count("--epochs", text); });
  add_threads(command, options->threads, "Default, or 0: one for each usable core");
  command.add_flag("--json", invocation.json, "Print JSON in place of a table");
  command.callback([&invocation, options] { invocation.command = *options; });
}

std::vector<CommandFlags> commands_of(CLI::App& app) {
  std::vector<CommandFlags> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    commands.push_back({command->get_name()});
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) commands.back().flags.push_back(name);
    }
  }
  return commands;
}

/// Says what is wrong in place of CLI11, which has extra words backwards, and which misses a flag
/// that was mistyped before it reports the typo.
std::string explain(const CLI::ParseError& error, CLI::App& app) {
  std::string cause = error.what();
  if (app.get_subcommands().empty()) return cause;
  const CLI::App& command = *app.get_subcommands()[0];
  Strings extras = app.remaining(true);
  std::erase(extras, "--");
  const auto flag =
      std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
  if (flag != extras.end()) {
    return format("did not expect '{}'{}", join(extras, " "),
                  advice_on_flag(*flag, command.get_name(), commands_of(app)));
  }
  if (error.get_name() == "ArgumentMismatch" && cause.ends_with(" missing")) {
    if (const CLI::Option* option = command.get_option_no_throw(cause.substr(0, cause.find(':'))))
      return format("{0} needs a value, as in {0} {1}", option->get_name(),
                    option->get_type_name());
  }
  if (error.get_name() == "ExtrasError") cause = format("did not expect '{}'", join(extras, " "));
  const std::string footer = command.get_footer();
  const std::size_t example = footer.find("skerry ");
  if (example == std::string::npos || (extras.empty() && error.get_name() != "RequiredError"))
    return cause;
  return format("{}\nFor example: {}", cause,
                footer.substr(example, footer.find('\n', example) - example));
}

}  // namespace

Invocation parse_arguments(const Strings& arguments) {
  Invocation invocation;
  CLI::App app("Skerry runs, trains, quantizes and compiles ONNX models.", "skerry");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", format("skerry {}", version()), "Print the version");
  app.footer(examples)->require_subcommand(1);
  add_command<RunOptions>(app, invocation, "run",
                          "Run a model, and show its top classes or its outputs", run_examples);
  add_command<EvalOptions>(app, invocation, "eval",
                           "Measure a classifier's accuracy and loss on a data set", eval_examples);
  add_command<FitOptions>(app, invocation, "inspect",
                          "Show a model's inputs, outputs, operators and cost", inspect_examples);
  add_command<BenchOptions>(app, invocation, "bench",
                            "Measure a model's load time, latency and memory", bench_examples);
  add_command<QuantizeOptions>(app, invocation, "quantize",
                               "Turn a float model into one of 8 or 16 bits", quantize_examples);
  add_command<TrainOptions>(app, invocation, "train",
                            "Train a model, or some of its layers, on your data", train_examples);
  app.get_subcommand("train")->add_flag("--keep-data", invocation.keeps_data,
                                        "Leave the files on the board, to send them only once");
  add_command<CompileOptions>(app, invocation, "compile",
                              "Compile a model for a microcontroller or an accelerator",
                              compile_examples);
  app.add_subcommand("targets", "List what `compile` can compile for")
      ->group("Commands")
      ->footer("")
      ->callback([&] { invocation.command = TargetsResult(); })
      ->add_flag("--json", invocation.json, "Print JSON in place of a table");
  add_demo(app, invocation);
  // Only listed here: `main` hands it over before anything is parsed.
  app.add_subcommand("lab", "Queue commands as jobs for boards and clusters, and follow them")
      ->group("Commands");

  const auto wrong_usage = [&](std::string_view cause) {
    const auto chosen = app.get_subcommands();
    return UsageError(format("{}\nSee `skerry {}--help`.", cause,
                             chosen.empty() ? "" : chosen[0]->get_name() + " "));
  };
  try {
    check_command(arguments.empty() ? "" : arguments[0], commands_of(app));
    app.parse(Strings(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    invocation.command = Message{app.help()};
  } catch (const CLI::CallForVersion& call) {
    invocation.command = Message{format("{}\n", call.what())};
  } catch (const CLI::ParseError& error) {
    throw wrong_usage(explain(error, app));
  } catch (const Error& error) {
    throw wrong_usage(error.what());
  }
  return invocation;
}

}  // namespace skerry::cli
