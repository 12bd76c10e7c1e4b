#include "core/platform/process/process.h"
#include "skerry/session.h"
#include "tools/cli/program.h"
#include "tools/commands/common/options.h"
#include "tools/commands/files/output_folder.h"
#include "tools/commands/train/output.h"
#include "tools/devices/ssh/client.h"

namespace skerry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array styled_streams = {standard_output, standard_error};

/// Has the client fetch each file that an option names for writing.
void add_outputs(const Schema& schema, const fs::path& report, const InputFiles& inputs,
                 ssh::Command& command) {
  // The graph's file comes first, because only the old page can tell that it may be replaced.
  if (!report.empty()) command.outputs = {graph_file(report)};
  for (const Option& option : schema.options) {
    if (option.field.kind != Field::Kind::output_file || option.field.path->empty()) continue;
    check_output(*option.field.path, inputs);
    command.outputs.push_back(*option.field.path);
  }
  command.check_output = [=](const fs::path& path) {
    if (path == graph_file(report)) check_graph_file(report, inputs);
  };
}

int finish(const ssh::Outcome& outcome) {
  require(
      outcome.signal == Signal::none, "the command was ended on the board: {}{}",
      description_of(outcome.signal),
      outcome.signal == Signal::kill ? ". It may have run out of memory; try a smaller batch" : "");
  print(outcome.printed);
  return outcome.status;
}

}  // namespace

std::optional<int> run_if_remote(Invocation& invocation, const Strings& arguments,
                                 Console& console) {
  const std::optional<BoardAddress> address = resolve_board(invocation);
  if (!address) return std::nullopt;
  const ModelOptions& options = *model_options(invocation);
  const Schema schema = schema_of(invocation);
  const InputFiles inputs([&] { return paths_read(schema); }, options.model);
  ssh::Command command = {.inputs = inputs.paths()};
  command.inputs.push_back(options.model);
  if (options.backend.name != "cpu")
    command.gpu = options.backend.needs_gpu() ? ssh::GpuUse::required : ssh::GpuUse::if_possible;
  std::optional<TrainingOutput> run;
  if (const auto* training = std::get_if<TrainOptions>(&invocation)) {
    run.emplace(*training).take();
    // The board needs these to decide whether the run resumes, as a run here would.
    for (const char* name : {"checkpoint", "checkpoint.data", "model.onnx", "report.json"})
      command.inputs.push_back(training->output / name);
    command.keeps_inputs = training->keeps_data;
    command.folder = training->output;
    command.replace_folder = [&](auto fill) { run->replace(fill, console); };
  } else if (const auto* running = std::get_if<RunOptions>(&invocation)) {
    const OutputFolder folder = array_folder(running->output_folder, inputs);
    if (!folder.path.empty()) check_output(folder.path / ".skerry-trial", {});
    command.folder = folder.path;
    command.replace_folder = [&console, folder](auto fill) { folder.replace(fill, console); };
  }
  add_outputs(schema, options.report, inputs, command);
  for (const int stream : styled_streams) {
    const Style style = style_of(stream);
    command.arguments.push_back(std::to_string(style.colour ? -style.width : style.width));
  }
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  ssh::Outcome outcome;
  stop_gently([&] {
    outcome = ssh::run_on_board(*address, command, version(), console,
                                [](std::string_view text) { write_error(text); });
  });
  return finish(outcome);
}

Invocation receive_invocation(const Strings& sent) {
  for (std::size_t i = 0; i < styled_streams.size(); ++i) {
    const int width = std::stoi(sent.at(i));
    impose_style(styled_streams[i], {.colour = width < 0, .width = std::abs(width)});
  }
  Invocation invocation = parse_invocation({sent.begin() + styled_streams.size(), sent.end()});
  relocate_paths(schema_of(invocation));
  if (auto* training = std::get_if<TrainOptions>(&invocation)) training->relocate = relocate;
  return invocation;
}

}  // namespace skerry::cli
