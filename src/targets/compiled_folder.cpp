#include "targets/compiled_folder.h"

#include "core/platform/files/blob.h"
#include "core/platform/files/paths.h"
#include "targets/common/plan_json.h"

namespace skerry {

std::string plan_in(const std::filesystem::path& folder) {
  const std::string text = contents_if_any(folder / plan_file);
  return text.find("\"fixed_point_rule\"") == std::string::npos ? "" : text;
}

const Target* compiled_target(const std::filesystem::path& path) {
  const std::string text = plan_in(path);
  return text.empty() ? nullptr : &plan_json::parse(text).target;
}

std::shared_ptr<const CompiledModel> open_compiled_folder(const std::filesystem::path& folder,
                                                          const EngineOptions& options,
                                                          Device device) {
  std::error_code missing;
  require(is_directory(folder, missing),
          "'{0}' is no compiled folder, which QEMU needs; make one with `skerry compile {0} "
          "--target cortex-m4 -o DIR`",
          folder.string());
  const std::filesystem::path file = folder / plan_file;
  require(
      is_there(file),
      "'{}' is a folder without a {}; give an ONNX file, or a folder that `skerry compile` wrote",
      folder.string(), plan_file);
  const std::string text = contents_of(file);
  std::optional<plan_json::Document> plan;
  try {
    plan.emplace(plan_json::parse(text));
    auto model = plan->target.open({folder, plan->json, plan->target, options, device});
    // A microcontroller's plan has no checksums of the other files, so check that the folder was
    // not replaced meanwhile.
    require(contents_if_any(file) == text,
            "'{}' was compiled anew while it was being read; try again", folder.string());
    return model;
  } catch (const plan_json::Json::exception&) {
    fail("cannot read '{}': {}", file.string(), plan_json::damaged);
  } catch (const Error& error) {
    if (plan) throw;
    fail("cannot read '{}': {}", file.string(), error.what());
  }
}

}  // namespace skerry
