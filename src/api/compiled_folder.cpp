#include "api/compiled_folder.h"

#include <list>

#include "devices/qemu.h"
#include "formats/atomic_file.h"
#include "formats/blob.h"
#include "formats/onnx.h"
#include "targets/cortex_m/plan_file.h"
#include "targets/cortex_m/sources.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr const char* plan_file = "plan.json";
constexpr const char* model_file = "model.qdq.onnx";
constexpr const char* example_file = "build/main.cpp";

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing);
}

/// Whether the folder's plan is ours, even if it is damaged or from another version.
bool holds_compilation(const fs::path& folder) {
  std::error_code missing;
  return fs::is_regular_file(folder / plan_file, missing) &&
         as_text(Blob::map(folder / plan_file).bytes()).find("\"fixed_point_rule\"") !=
             std::string_view::npos;
}

}  // namespace

void check_compiled_folder(const fs::path& folder) {
  std::error_code missing;
  require(!is_there(folder) || fs::is_directory(folder, missing),
          "'{}' is a file, but the output is a folder; give another name", folder.string());
  if (holds_compilation(folder)) return;
  for (const char* name : {plan_file, "report.json", model_file, example_file,
                           "build/CMakeLists.txt", "build/inference.h", "build/inference.cpp",
                           "build/cortexm_runtime.h", "build/cortexm_runtime.cpp"}) {
    require(!is_there(folder / name),
            "'{}' is not from an earlier compilation, and would be lost; give another folder",
            (folder / name).string());
  }
}

bool has_edited_example(const fs::path& folder) {
  if (!is_there(folder / example_file)) return false;
  try {
    const auto plan = cortex_m::parse_plan(as_text(Blob::map(folder / plan_file).bytes()));
    return as_text(Blob::map(folder / example_file).bytes()) != example_source(plan);
  } catch (const Error&) {
    return true;  // There is no telling
  }
}

void write_compiled_folder(const CompileResult& result, const std::string& model,
                           Progress& progress) {
  const cortex_m::Plan& plan = result.compiled.plan;
  std::map<std::string, std::string> sources = sources_of(plan);
  if (has_edited_example(result.output)) {
    sources.erase("main.cpp");
    progress.note(format("'{}' was edited, and so stays", (result.output / example_file).string()));
  }
  std::list<AtomicFile> files;
  // First, since it marks the others as ours.
  files.emplace_back(result.output / plan_file).write(plan_text(plan));
  files.emplace_back(result.output / model_file).write(model);
  for (const auto& [name, text] : sources)
    files.emplace_back(result.output / "build" / name).write(text);
  AtomicFile& report = files.emplace_back(result.output / "report.json");
  write_json(result, [&](std::string_view text) { report.write(text); });
  for (AtomicFile& file : files) file.commit();
}

std::shared_ptr<const cortex_m::CompiledModel> open_compiled_folder(const fs::path& folder,
                                                                    Device device) {
  std::error_code missing;
  require(fs::is_directory(folder, missing),
          "'{0}' is no compiled folder, which QEMU needs; make one with `skerry compile {0} "
          "--target cortex-m4 -o DIR`",
          folder.string());
  require(
      is_there(folder / plan_file),
      "'{}' is a folder without a {}; give an ONNX file, or a folder that `skerry compile` wrote",
      folder.string(), plan_file);
  const Blob text = Blob::map(folder / plan_file);
  cortex_m::Plan plan;
  try {
    plan = cortex_m::parse_plan(as_text(text.bytes()));
  } catch (const Error& error) {
    fail("cannot read '{}': {}", (folder / plan_file).string(), error.what());
  }
  ModelInfo info = load_onnx(folder / model_file).info;
  if (device == Device::qemu)
    return std::make_shared<qemu::Model>(std::move(plan), std::move(info), folder / "build");
  return std::make_shared<cortex_m::CompiledModel>(std::move(plan), std::move(info));
}

}  // namespace skerry
