#include "tools/commands/files/compiled_folder.h"

#include "core/onnx/onnx.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/files/blob.h"
#include "core/platform/files/paths.h"
#include "targets/common/checksum.h"
#include "targets/cortex_m/compiler/plan/plan_file.h"
#include "tools/commands/files/folder_kinds.h"
#include "tools/devices/qemu.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr const char* plan_file = "plan.json";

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
  offload::SplitPlan plan = read_plan(folder, offload::parse_plan);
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

void check_compiled_folder(const fs::path& folder, const InputFiles& inputs) {
  compiled_folder(folder, inputs).check({plan_file, compiled_model_file, "report.json"});
}

void write_compiled_folder(const fs::path& folder, const InputFiles& inputs,
                           const std::string& plan, const FolderFiles& files, Progress& progress) {
  const auto fill = [&](const fs::path& drafts) {
    write_file(drafts / plan_file, plan);
    for (const auto& [name, contents] : files) write_file(drafts / name, contents);
  };
  compiled_folder(folder, inputs).replace(fill, progress);
  // A model that stays on the CPU has nothing in it.
  std::error_code ignored;
  fs::create_directory(folder / "build", ignored);
}

std::string plan_in(const fs::path& folder) {
  const std::string text = contents_if_any(folder / plan_file);
  return text.find("\"fixed_point_rule\"") == std::string::npos ? "" : text;
}

bool is_offloaded_folder(const fs::path& path) { return offload::is_split_plan(plan_in(path)); }

const Target* compiled_target(const fs::path& path) {
  const std::string plan = plan_in(path);
  if (plan.empty()) return nullptr;
  return offload::is_split_plan(plan) ? offload::parse_plan(plan).target
                                      : cortex_m::parse_plan(plan).target;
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
  const std::string text = plan_in(folder);
  cortex_m::FirmwarePlan plan = read_plan(folder, cortex_m::parse_plan);
  ModelInfo info = load_onnx(folder / compiled_model_file).info;
  std::shared_ptr<const Runnable> model;
  if (device == Device::qemu) {
    model = std::make_shared<qemu::Model>(std::move(plan), std::move(info), folder / "build");
  } else {
    model = std::make_shared<cortex_m::CompiledModel>(std::move(plan), std::move(info));
  }
  // Unlike an accelerator's, this plan has no checksums of the other files.
  require(plan_in(folder) == text, "'{}' was compiled anew while it was being read; try again",
          folder.string());
  return model;
}

}  // namespace skerry
