#pragma once

#include "core/base/progress.h"
#include "core/platform/files/atomic_file.h"
#include "tools/commands/common/command_files.h"
#include "tools/report/page.h"

namespace skerry {

/// The file beside a page that has no room for its graph.
std::filesystem::path graph_file(const std::filesystem::path& page);

/// Throws unless that file may be written.
void check_graph_file(const std::filesystem::path& page, const InputFiles& inputs);

/// The file of `--report`. Open it before the work, so that a bad path wastes none.
class ReportFile {
 public:
  ReportFile(const std::filesystem::path& path, InputFiles inputs);

  /// For the page of a command with those options, which must outlive it.
  template <class Options>
  ReportFile(const std::filesystem::path& path, const Options& options)
      : ReportFile(path, files_read(options)) {
    if constexpr (requires { options.output; }) check_apart(options.output);
  }

  Page& page() { return page_; }

  /// Until this is called, no file appears and none is replaced.
  void commit(Progress& progress);

 private:
  void check_apart(const std::filesystem::path& output) const;

  InputFiles inputs_;
  Page page_;
  AtomicFile file_;
};

}  // namespace skerry
