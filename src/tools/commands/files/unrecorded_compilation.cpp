#include "tools/commands/files/unrecorded_compilation.h"

#include <regex>

#include "core/platform/files/blob.h"
#include "targets/build_files.h"
#include "targets/cortex_m/compiler/emit/sources.h"
#include "targets/cortex_m/compiler/plan/plan_file.h"
#include "tools/commands/files/compiled_folder.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// Whether a file that users are meant to edit is still what the compiler wrote for that plan.
bool is_unedited(const fs::path& file, const std::string& plan) {
  try {
    const cortex_m::FirmwarePlan parsed = cortex_m::parse_plan(plan);
    return contents_if_any(file) == sources_of(parsed).at(file.filename());
  } catch (const Error&) {
    return false;  // There is no telling
  }
}

}  // namespace

EarlierFiles unrecorded_compilation(const fs::path& folder) {
  static const std::regex for_all(R"(plan\.json|report\.json|model\.qdq\.onnx)");
  static const std::regex for_accelerators(R"(report\.html|(graph|subgraph_\d+)\.(svg|dot))");
  const std::string plan = plan_in(folder);
  EarlierFiles files;
  if (plan.empty()) return files;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    const bool is_named_so =
        std::regex_match(name, for_all) ||
        (offload::is_split_plan(plan) && std::regex_match(name, for_accelerators));
    if (is_named_so && (name != "graph.svg" || file_mentions(entry, "The whole graph, by device")))
      files[name] = Earlier::unverified;
  }
  for (const auto& entry : fs::directory_iterator(folder / "build", missing)) {
    const std::string name = entry.path().filename();
    const bool is_for_editing = name == "main.cpp" || name == "CMakeLists.txt";
    if (is_build_file(name, plan) && (!is_for_editing || is_unedited(entry, plan)))
      files["build/" + name] = Earlier::unverified;
  }
  return files;
}

}  // namespace skerry
