#include "api/compiled_folder.h"

#include <algorithm>
#include <list>
#include <regex>

#include "devices/qemu.h"
#include "formats/atomic_file.h"
#include "formats/blob.h"
#include "formats/onnx.h"
#include "formats/paths.h"
#include "targets/build_files.h"
#include "targets/checksum.h"
#include "targets/cortex_m/plan_file.h"
#include "targets/cortex_m/sources.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr const char* plan_file = "plan.json";
constexpr const char* example_file = "build/main.cpp";

/// Empty unless the folder's plan is ours. It may be damaged, or from another version.
std::string plan_in(const fs::path& folder) {
  const std::string text = contents_if_any(folder / plan_file);
  return text.find("\"fixed_point_rule\"") == std::string::npos ? "" : text;
}

/// The files that are there, and have names that a compilation writes.
Strings files_like_ours(const fs::path& folder) {
  static const std::regex ours(
      R"(plan\.json|report\.(json|html)|model\.qdq\.onnx|(graph|subgraph_\d+)\.(svg|dot))");
  const std::string plan = plan_in(folder);
  Strings names;
  for (const std::string prefix : {"", "build/"}) {
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(folder / prefix, missing)) {
      const std::string name = entry.path().filename();
      if (prefix.empty() ? std::regex_match(name, ours) : is_build_file(name, plan))
        names.push_back(prefix + name);
    }
  }
  std::ranges::sort(names);
  return names;
}

/// Whether its build/main.cpp is no longer what the compiler wrote.
bool has_edited_example(const fs::path& folder) {
  if (!is_there(folder / example_file)) return false;
  try {
    return contents_of(folder / example_file) !=
           example_source(cortex_m::parse_plan(plan_in(folder)));
  } catch (const Error&) {
    return true;  // There is no telling
  }
}

template <class Plan>
Plan read_plan(const fs::path& folder, Plan (*parse)(std::string_view)) {
  const std::string text = contents_of(folder / plan_file);
  try {
    return parse(text);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", (folder / plan_file).string(), error.what());
  }
}

std::shared_ptr<const Runnable> open_split(const fs::path& folder, const EngineOptions& options) {
  offload::Plan plan = read_plan(folder, offload::parse_plan);
  const fs::path model = folder / compiled_model_file;
  require(crc_of(as_text(Blob::map(model).bytes())) == plan.model_crc,
          "'{}' is damaged, or from another compilation; compile the model again", model.string());
  const auto read = [&](const std::string& name) {
    return contents_of(folder / "build" / fs::path(name).filename());
  };
  try {
    return std::make_shared<offload::SplitModel>(std::move(plan), load_onnx(model), read, options);
  } catch (const Error& error) {
    fail("cannot open '{}': {}", folder.string(), error.what());
  }
}

}  // namespace

void check_compiled_folder(const fs::path& folder) {
  std::error_code missing;
  require(!is_there(folder) || fs::is_directory(folder, missing),
          "'{}' is a file, but the output is a folder; give another name", folder.string());
  if (!plan_in(folder).empty()) return;
  for (const std::string& name : files_like_ours(folder)) {
    fail("'{}' is not from an earlier compilation, and would be lost; give another folder",
         (folder / name).string());
  }
}

void write_compiled_folder(const fs::path& folder, const std::string& plan, FolderFiles files,
                           Progress& progress) {
  Strings stale = files_like_ours(folder);
  std::erase(stale, plan_file);
  // Beside C sources, a page is one that the user asked for.
  if (!is_offloaded_folder(folder)) std::erase(stale, "report.html");
  if (has_edited_example(folder)) {
    files.erase(example_file);
    std::erase(stale, example_file);
    progress.note(format("'{}' was edited, and so stays", (folder / example_file).string()));
  }
  std::list<AtomicFile> written;
  // First, since it marks the others as ours.
  written.emplace_back(folder / plan_file).write(plan);
  for (const auto& [name, contents] : files) {
    written.emplace_back(folder / name).write(contents);
    std::erase(stale, name);
  }
  for (AtomicFile& file : written) file.commit();
  std::error_code ignored;
  for (const std::string& name : stale) fs::remove(folder / name, ignored);
  fs::create_directory(folder / "build", ignored);
}

bool is_offloaded_folder(const fs::path& path) { return offload::is_split_plan(plan_in(path)); }

std::optional<Emulation> emulation_of(const fs::path& path, Device device) {
  const std::string plan = plan_in(path);
  if (plan.empty()) return std::nullopt;
  const Target* target = offload::is_split_plan(plan) ? offload::parse_plan(plan).target
                                                      : cortex_m::parse_plan(plan).target;
  return Emulation{std::string(target->name), device == Device::qemu};
}

std::shared_ptr<const Runnable> open_compiled_folder(const fs::path& folder,
                                                     const EngineOptions& options, Device device) {
  std::error_code missing;
  require(fs::is_directory(folder, missing),
          "'{0}' is no compiled folder, which QEMU needs; make one with `skerry compile {0} "
          "--target cortex-m4 -o DIR`",
          folder.string());
  if (!is_there(folder / plan_file)) reject_trained_folder(folder);
  require(
      is_there(folder / plan_file),
      "'{}' is a folder without a {}; give an ONNX file, or a folder that `skerry compile` wrote",
      folder.string(), plan_file);
  if (is_offloaded_folder(folder)) {
    require(device != Device::qemu,
            "'{}' is for an accelerator, which QEMU lacks; without --device it is emulated here",
            folder.string());
    return open_split(folder, options);
  }
  cortex_m::Plan plan = read_plan(folder, cortex_m::parse_plan);
  ModelInfo info = load_onnx(folder / compiled_model_file).info;
  if (device == Device::qemu)
    return std::make_shared<qemu::Model>(std::move(plan), std::move(info), folder / "build");
  return std::make_shared<cortex_m::CompiledModel>(std::move(plan), std::move(info));
}

}  // namespace skerry
