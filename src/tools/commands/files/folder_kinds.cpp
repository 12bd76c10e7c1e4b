#include <regex>

#include "core/platform/files/blob.h"
#include "core/platform/files/paths.h"
#include "targets/compiled_folder.h"
#include "tools/commands/files/output_folder.h"
#include "tools/data/arrays/array.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// Recognizes a .npy file that Skerry wrote: its header ends a shape with ", )", which NumPy's
/// never does. The header of a scalar is the same in both, so such a file is unverified.
std::optional<Earlier> array_origin(const fs::path& file) {
  if (!is_regular_file(status_of(file))) return std::nullopt;
  try {
    const Blob blob = Blob::map(file);
    const ArrayHeader header = parse_npy_header(blob.bytes());
    if (header.file_size() != blob.size()) return std::nullopt;
    if (header.shape.empty()) return Earlier::unverified;
    if (as_text(blob.bytes()).substr(0, header.offset).find(", ), }") == std::string_view::npos)
      return std::nullopt;
    return Earlier::ours;
  } catch (const Error&) {
    return std::nullopt;
  }
}

EarlierFiles earlier_arrays(const fs::path& folder, const FileSet& names) {
  // An output has the file NAME.npy, or files that are numbered from 0.
  static const std::regex numbers(R"((\.\d+){0,2}\.npy$)");
  static const std::regex first_number(R"(\.0+\.npy$)");
  const auto output_of = [](const std::string& name) {
    return std::regex_replace(name, numbers, "");
  };
  FileSet there;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().extension() == ".npy") there.insert(entry.path().filename());
  }
  FileSet outputs;
  FileSet numbered;
  for (const std::string& name : names) outputs.insert(output_of(name));
  for (const FileSet* set : {&names, &std::as_const(there)}) {
    for (const std::string& name : *set) {
      if (std::regex_search(name, first_number)) numbered.insert(output_of(name));
    }
  }
  EarlierFiles files;
  for (const std::string& name : there) {
    const std::string output = output_of(name);
    if (!names.contains(name) && !(outputs.contains(output) && numbered.contains(output))) continue;
    if (const auto origin = array_origin(folder / name)) files[name] = *origin;
  }
  return files;
}

}  // namespace

OutputFolder array_folder(fs::path path, InputFiles inputs) {
  const auto find = [path](const FileSet& names) { return earlier_arrays(path, names); };
  return {.path = std::move(path), .inputs = std::move(inputs), .noun = "run", .earlier = find};
}

OutputFolder training_folder(fs::path path, InputFiles inputs, Earlier earlier) {
  const auto find = [path, earlier](const FileSet&) {
    if (earlier != Earlier::expendable && !is_there(path / "checkpoint")) return EarlierFiles();
    // By now the run has been asked either to resume the checkpoint or to overwrite it.
    EarlierFiles files = {
        {"checkpoint", Earlier::expendable}, {"model.onnx", earlier}, {"report.json", earlier}};
    constexpr const char* weights = "model.onnx.data";
    if (is_there(path / weights) && file_mentions(path / "model.onnx", weights))
      files[weights] = earlier;
    return files;
  };
  return {.path = std::move(path), .inputs = std::move(inputs), .noun = "run", .earlier = find};
}

OutputFolder compiled_folder(fs::path path, InputFiles inputs) {
  static constexpr const char* record = ".skerry-compiled";
  const auto find = [path](const FileSet&) {
    return is_there(path / record) ? EarlierFiles() : unrecorded_compilation(path);
  };
  // Nothing else in the folder depends on these.
  const auto may_stay = [](const std::string& name) {
    static const std::regex names(R"(build/(main\.cpp|CMakeLists\.txt)|.*\.(svg|dot|html))");
    return std::regex_match(name, names);
  };
  return {std::move(path), std::move(inputs), "compilation", record, find, may_stay};
}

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
