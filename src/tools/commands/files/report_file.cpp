#include "tools/commands/files/report_file.h"

#include "core/platform/files/paths.h"
#include "tools/commands/files/output_folder.h"

namespace skerry {
namespace {

bool has_graph_file(const std::filesystem::path& page) {
  return file_mentions(page, "The graph is not drawn");
}

}  // namespace

std::filesystem::path graph_file(const std::filesystem::path& page) {
  return page.native() + ".dot";
}

void check_graph_file(const std::filesystem::path& page, const InputFiles& inputs) {
  const std::filesystem::path file = graph_file(page);
  inputs.spare(file);
  require(!is_there(file) || has_graph_file(page),
          "'{}' does not belong to an earlier report, and would be lost; move it, or give the "
          "report another name",
          file.string());
}

ReportFile::ReportFile(const std::filesystem::path& path, InputFiles inputs)
    : inputs_(std::move(inputs)), page_(path), file_(path) {
  inputs_.spare(path);
}

void ReportFile::check_apart(const std::filesystem::path& output) const {
  std::error_code unreadable;
  require(weakly_canonical(absolute(output), unreadable) !=
                  weakly_canonical(absolute(page_.path()), unreadable) ||
              unreadable,
          "'{}' is the command's output too; give the report another name", page_.path().string());
}

void ReportFile::commit(Progress& progress) {
  if (!page_.attachments().empty()) check_graph_file(page_.path(), inputs_);
  const bool outdates_graph = page_.attachments().empty() && has_graph_file(page_.path()) &&
                              !inputs_.holds(graph_file(page_.path()));
  file_.write(page_.html());
  for (const Page::Attachment& attachment : page_.attachments()) {
    write_file(attachment.path, attachment.contents);
    progress.warn(attachment.reason);
  }
  file_.commit();
  std::error_code ignored;
  if (outdates_graph) std::filesystem::remove(graph_file(page_.path()), ignored);
  progress.note(format("Wrote the report to '{}'", page_.path().string()));
}

}  // namespace skerry
