#include "tools/commands/common/command_files.h"

#include <algorithm>

#include "tools/commands/train/artifacts/files.h"
#include "tools/data/files/listing.h"
#include "tools/data/vlab/config.h"
#include "tools/devices/ssh/agent.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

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

/// `more` are further files and folders, or empty.
Paths with_data(const ModelOptions& options, Paths more) {
  add_data(options.inputs, more);
  std::erase(more, fs::path());
  for (fs::path& path : more) path = source_at(path).path;
  return more;
}

InputFiles with_model(const ModelOptions& options, Paths more) {
  const auto list = [&options, more = std::move(more)] {
    Paths paths = more;
    add_model_paths(options.model, paths);
    return with_data(options, std::move(paths));
  };
  return InputFiles(list, options.model);
}

Paths training_paths(const TrainOptions& options) {
  Paths paths = {options.truth, options.test_truth, options.labels, options.config};
  add_data(options.test_inputs, paths);
  if (!options.config.empty()) {
    const VlabConfig config = read_vlab_config(options.config, options.relocate);
    paths.insert(paths.end(),
                 {config.input.train, config.input.test, config.truth.train, config.truth.test});
  }
  if (names_artifacts(options.model)) {
    std::ranges::copy(artifact_paths(options.model), std::back_inserter(paths));
  } else {
    add_model_paths(options.model, paths);
  }
  return with_data(options, std::move(paths));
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

InputFiles files_read(const InspectOptions& options) { return files_read(options.model); }

InputFiles files_read(const RunOptions& options) { return with_model(options, {options.labels}); }

InputFiles files_read(const EvalOptions& options) {
  return with_model(options, {options.truth, options.labels});
}

InputFiles files_read(const BenchOptions& options) { return with_model(options, {}); }

InputFiles files_read(const QuantizeOptions& options) {
  return with_model(options, {options.truth, options.labels});
}

InputFiles files_read(const TrainOptions& options) {
  return InputFiles([&options] { return training_paths(options); }, options.model);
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
