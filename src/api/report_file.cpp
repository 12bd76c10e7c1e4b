#include "api/report_file.h"

namespace skerry {

ReportFile::ReportFile(const std::filesystem::path& path, const std::filesystem::path& model)
    : page_(path), file_(path) {
  std::error_code missing;
  require(!std::filesystem::equivalent(path, model, missing),
          "'{}' is the model itself; give --report another name", path.string());
}

void ReportFile::commit(Progress& progress) {
  file_.write(page_.html());
  for (const Page::Attachment& attachment : page_.attachments()) {
    write_file(attachment.path, attachment.contents);
    progress.warn(attachment.reason);
  }
  file_.commit();
  progress.note(format("Wrote the report to '{}'", page_.path().string()));
}

}  // namespace skerry
