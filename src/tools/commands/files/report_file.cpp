#include "core/platform/files/atomic_file.h"
#include "core/platform/files/paths.h"
#include "tools/commands/files/output_folder.h"

namespace skerry {
namespace {

bool has_graph_file(const std::filesystem::path& page) {
  return file_mentions(page, "The graph is not drawn");
}

}  // namespace

void check_graph_file(const std::filesystem::path& page, const InputFiles& inputs) {
  const std::filesystem::path file = graph_file(page);
  inputs.spare(file);
  require(!is_there(file) || has_graph_file(page),
          "'{}' does not belong to an earlier report, and would be lost; move it, or give the "
          "report another name",
          file.string());
}

void write_page_file(const std::filesystem::path& path, const InputFiles& inputs,
                     const std::filesystem::path& output, FunctionRef<void(Page&)> fill,
                     Progress& progress) {
  AtomicFile file(path);
  inputs.spare(path);
  std::error_code error;
  require(
      output.empty() ||
          weakly_canonical(absolute(output), error) != weakly_canonical(absolute(path), error) ||
          error,
      "'{}' is the command's output too; give the report another name", path.string());
  Page page(path);
  fill(page);

  const auto& graph = page.undrawn_graph;
  if (graph) check_graph_file(path, inputs);
  const bool outdates_graph = !graph && has_graph_file(path) && !inputs.holds(graph_file(path));
  file.write(page.html());
  if (graph) {
    write_file(graph_file(path), graph->source);
    progress.warn(graph->reason);
  }
  file.commit();
  if (outdates_graph) std::filesystem::remove(graph_file(path), error);
  progress.note(format("Wrote the report to '{}'", path.string()));
}

}  // namespace skerry
