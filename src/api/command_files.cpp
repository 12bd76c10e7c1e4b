#include "api/command_files.h"

#include <algorithm>

#include "api/artifact_files.h"
#include "data/listing.h"
#include "data/processor_config.h"
#include "data/vlab_config.h"
#include "devices/ssh/agent.h"
#include "formats/onnx.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Where the path starts in a PATH or NAME=PATH. Names may hold '=' too.
std::size_t path_start(const std::string& argument, bool (*exists)(const std::string&)) {
  for (std::size_t at = argument.find('='); at != argument.npos; at = argument.find('=', at + 1)) {
    if (at + 1 < argument.size() && exists(argument.substr(at + 1))) return at + 1;
  }
  return 0;
}

void add_data(const Strings& arguments, Paths& paths) {
  for (const std::string& argument : arguments) {
    paths.emplace_back(argument);
    paths.emplace_back(argument.substr(path_start(argument, names_source)));
  }
}

void add_model(const fs::path& model, Paths& paths) {
  paths.insert(paths.end(), {model, find_processor_config(model)});
  if (!fs::is_other(model) && !fs::is_directory(model))
    std::ranges::copy(external_files(model), std::back_inserter(paths));
}

ssh::Command command_with(const ModelOptions& options, Paths inputs, Paths outputs = {}) {
  add_data(options.inputs, inputs);
  std::erase(inputs, fs::path());
  for (fs::path& path : inputs) path = source_at(path).path;
  std::erase(outputs, fs::path());
  return {{}, std::move(inputs), std::move(outputs)};
}

ssh::Command with_model(const ModelOptions& options, Paths inputs, Paths outputs = {}) {
  add_model(options.model, inputs);
  return command_with(options, std::move(inputs), std::move(outputs));
}

fs::path relocated(fs::path path) {
  relocate(path);
  return path;
}

void relocate_data(Strings& arguments) {
  const auto exists = [](const std::string& path) { return names_source(relocated(path)); };
  for (std::string& argument : arguments) {
    const std::size_t start = path_start(argument, exists);
    const bool is_plain = start == 0 || (argument[0] == '/' && exists(argument));
    argument = is_plain ? relocated(argument).native()
                        : argument.substr(0, start) + relocated(argument.substr(start)).native();
  }
}

void relocate_model(ModelOptions& options) {
  relocate(options.model);
  relocate_data(options.inputs);
}

}  // namespace

ssh::Command files_of(const RunOptions& options) {
  return with_model(options, {options.labels}, {options.output_folder});
}

ssh::Command files_of(const EvalOptions& options) {
  return with_model(options, {options.truth, options.labels});
}

ssh::Command files_of(const BenchOptions& options) { return with_model(options, {}); }

ssh::Command files_of(const TrainOptions& options) {
  Paths inputs = {options.truth, options.test_truth, options.labels, options.config};
  add_data(options.test_inputs, inputs);
  // With these the board decides, as a run here would, whether the folder can be used.
  for (const char* name : {"checkpoint", "checkpoint.data", "model.onnx", "report.json"})
    inputs.push_back(options.output / name);
  if (!options.config.empty()) {
    const VlabConfig config = read_vlab_config(options.config);
    inputs.insert(inputs.end(),
                  {config.input.train, config.input.test, config.truth.train, config.truth.test});
  }
  if (!names_artifacts(options.model)) return with_model(options, inputs, {options.output});
  std::ranges::copy(artifact_paths(options.model), std::back_inserter(inputs));
  return command_with(options, inputs, {options.output});
}

void relocate(fs::path& path) {
  const fs::path root = fs::read_symlink(ssh::mirror_root);
  const fs::path whole = "/" / fs::current_path().lexically_relative(root) / path;
  // Unlike the real root, the mirror's has a parent.
  if (whole.relative_path().lexically_normal().native().starts_with("../"))
    path = whole.lexically_normal();
  if (path.is_absolute()) path = std::string(ssh::mirror_root) + path.native();
}

void relocate(RunOptions& options) {
  relocate_model(options);
  for (fs::path* path : {&options.labels, &options.output_folder}) relocate(*path);
}

void relocate(EvalOptions& options) {
  relocate_model(options);
  for (fs::path* path : {&options.labels, &options.truth}) relocate(*path);
}

void relocate(BenchOptions& options) { relocate_model(options); }

void relocate(TrainOptions& options) {
  relocate_model(options);
  relocate_data(options.test_inputs);
  for (fs::path* path :
       {&options.truth, &options.test_truth, &options.labels, &options.config, &options.output}) {
    relocate(*path);
  }
  options.relocate = [](fs::path& path) { relocate(path); };
}

}  // namespace skerry
