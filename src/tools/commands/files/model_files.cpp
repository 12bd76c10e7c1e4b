#include "tools/commands/files/model_files.h"

#include <algorithm>

#include "core/passes/portable/portable.h"
#include "core/platform/cpu.h"
#include "core/platform/files/paths.h"
#include "skerry/session.h"
#include "tools/data/images/preprocessor.h"

namespace skerry {
namespace {

Paths model_paths(const std::filesystem::path& model) {
  if (model.empty()) return {};
  if (std::filesystem::is_directory(model)) {
    Paths paths = {model / plan_file, model / compiled_model_file};
    std::error_code missing;
    for (const auto& file : std::filesystem::directory_iterator(model / "build", missing)) {
      if (file.is_regular_file(missing)) paths.push_back(file);
    }
    return paths;
  }
  Paths paths = {model, find_processor_config(model)};
  if (!std::filesystem::is_other(model))
    std::ranges::copy(external_files(model), std::back_inserter(paths));
  return paths;
}

}  // namespace

InputFiles files_read(const ModelSource& model) {
  const auto* path = std::get_if<std::filesystem::path>(&model);
  return path ? InputFiles([file = *path] { return model_paths(file); }, *path) : InputFiles();
}

void reject_trained_folder(const std::filesystem::path& path) {
  require(path.empty() || !is_there(path / "checkpoint") || !is_there(path / "model.onnx"),
          "'{}' is a folder that `train` wrote; give the model in it, '{}'", path.string(),
          (path / "model.onnx").string());
}

Model load_model(const ModelSource& source) {
  if (const auto* path = std::get_if<std::filesystem::path>(&source)) {
    reject_trained_folder(*path);
    require(path->empty() || !is_there(*path / compiled_model_file),
            "'{}' is a compiled folder, which only run, eval and bench take; give an ONNX file, "
            "such as '{}'",
            path->string(), (*path / compiled_model_file).string());
  }
  return std::visit([](const auto& file) { return load_onnx(file); }, source);
}

bool is_recurrent(const Model& model) {
  return std::ranges::any_of(model.graph.nodes, [](const Node& node) {
    return node.op == Op::LSTM || node.op == Op::GRU || node.op == Op::RNN || node.op == Op::Scan;
  });
}

void sign(ModelInfo& info) {
  info.producer = "skerry";
  info.producer_version = version();
}

void save_model(const Model& model, const std::filesystem::path& output, ExternalWeights external,
                const InputFiles& inputs) {
  check_output(output, inputs);
  std::error_code missing;
  if (!has_weights_file(model, external) || is_other(status_of(output)))
    return save_onnx(model, output, external);
  const bool is_link = std::filesystem::is_symlink(output, missing) && is_there(output);
  const std::filesystem::path file = is_link ? canonical(output) : output;
  const std::string name = file.filename();
  const auto earlier = [&](const FileSet&) {
    EarlierFiles files = {{name, Earlier::expendable}};
    if (file_mentions(file, name + ".data")) files[name + ".data"] = Earlier::ours;
    return files;
  };
  const OutputFolder folder = {.path = file.has_parent_path() ? file.parent_path() : ".",
                               .inputs = inputs,
                               .noun = "model of that name",
                               .earlier = earlier};
  Progress silent;
  folder.replace([&](const auto& drafts) { save_onnx(model, drafts / name, external); }, silent);
}

std::filesystem::path scratch_folder(const std::filesystem::path& output) {
  if (is_other(status_of(output))) return std::filesystem::temp_directory_path();
  return output.has_parent_path() ? output.parent_path() : ".";
}

void make_portable(Model& model, bool optimize) {
  ThreadPool pool(1);
  const auto cpu_backend = make_cpu_backend(default_isa(), pool);
  try {
    passes::make_portable(model.graph, {*cpu_backend, optimize});
  } catch (const Error& error) {
    fail("cannot load {}: {}", model.source, error.what());
  }
}

void save_portable(const ModelSource& source, const std::filesystem::path& output, bool optimize,
                   ExternalWeights external) {
  Model model = load_model(source);
  make_portable(model, optimize);
  // As in ONNX Runtime, a model may be folded in place. It still computes the same.
  const auto* path = std::get_if<std::filesystem::path>(&source);
  const bool is_in_place = path != nullptr && *path == output;
  save_model(model, output, external, is_in_place ? InputFiles() : files_read(source));
}

}  // namespace skerry
