#pragma once

#include "core/base/progress.h"
#include "core/platform/files/atomic_file.h"
#include "tools/commands/files/input_files.h"
#include "tools/report/page.h"

namespace skerry {

/// Where the Graphviz source goes if the page cannot show its graph.
std::filesystem::path graph_file(const std::filesystem::path& page);

/// Throws unless that file may be written.
void check_graph_file(const std::filesystem::path& page, const InputFiles& inputs);

/// The file that `--report` names. Open it before the work, so that a bad path wastes no time.
class ReportFile {
 public:
  ReportFile(const std::filesystem::path& path, InputFiles inputs);

  /// Throws if the command's own `output` is this same file.
  void check_apart(const std::filesystem::path& output) const;

  Page& page() { return page_; }

  /// Until this is called, no file appears and none is replaced.
  void commit(Progress& progress);

 private:
  InputFiles inputs_;
  Page page_;
  AtomicFile file_;
};

}  // namespace skerry
