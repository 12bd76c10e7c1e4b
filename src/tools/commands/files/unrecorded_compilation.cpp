#include "tools/commands/files/unrecorded_compilation.h"

#include <regex>

#include "core/platform/files/blob.h"
#include "targets/compiled_folder.h"

namespace skerry {
namespace fs = std::filesystem;

EarlierFiles unrecorded_compilation(const fs::path& folder) {
  static const std::regex for_all(R"(plan\.json|report\.json|model\.qdq\.onnx)");
  static const std::regex for_accelerators(R"(report\.html|(graph|subgraph_\d+)\.(svg|dot))");
  const std::string plan = plan_in(folder);
  EarlierFiles files;
  if (plan.empty()) return files;
  // Only an accelerator's plan has this key. Inside a name, its quotes would be escaped.
  const bool has_pictures = plan.find("\"model_crc\":") != std::string::npos;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    const bool is_named_so = std::regex_match(name, for_all) ||
                             (has_pictures && std::regex_match(name, for_accelerators));
    if (is_named_so && (name != "graph.svg" || file_mentions(entry, "The whole graph, by device")))
      files[name] = Earlier::unverified;
  }
  for (const auto& entry : fs::directory_iterator(folder / "build", missing)) {
    const std::string name = entry.path().filename();
    const bool is_for_editing = name == "main.cpp" || name == "CMakeLists.txt";
    if (is_build_file(name, plan) &&
        (!is_for_editing || is_unedited_source(name, contents_if_any(entry), plan)))
      files["build/" + name] = Earlier::unverified;
  }
  return files;
}

}  // namespace skerry
