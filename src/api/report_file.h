#pragma once

#include "base/progress.h"
#include "formats/atomic_file.h"
#include "report/page.h"

namespace skerry {

/// The file of `--report`. Open it before the work, so that a bad path wastes none.
class ReportFile {
 public:
  ReportFile(const std::filesystem::path& path, const std::filesystem::path& model);

  Page& page() { return page_; }

  /// Until this is called, no file appears and none is replaced.
  void commit(Progress& progress);

 private:
  Page page_;
  AtomicFile file_;
};

}  // namespace skerry
