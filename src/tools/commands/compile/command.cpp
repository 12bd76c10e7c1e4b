#include "tools/commands/compile/command.h"

#include "core/platform/files/atomic_file.h"
#include "tools/commands/common/options.h"
#include "tools/commands/compile/toolchain.h"
#include "tools/commands/files/output_folder.h"

namespace skerry {

const Toolchain& toolchain_of(const Target& target) {
  return target.accelerator != nullptr ? accelerator_toolchain : microcontroller_toolchain;
}

CompileResult compile(const CompileOptions& options, Progress& progress) {
  const OutputFolder folder = compiled_folder(options.output, files_read(options));
  folder.check({plan_file, compiled_model_file, "report.json"});

  CompileResult result{options.model, options.output, TargetReport(*options.target)};
  FolderFiles files = toolchain_of(*options.target)
                          .compile(load_model(options.source()), options, result, progress);
  files["report.json"] = json_text(result);
  if (result.has_page) {
    Page page(options.output / "report.html");
    write_page(result, page);
    files["report.html"] = page.html();
  }

  const auto fill = [&](const std::filesystem::path& drafts) {
    for (const auto& [name, contents] : files) write_file(drafts / name, contents);
  };
  folder.replace(fill, progress);
  // build/ is empty if the whole model stays on the CPU, and then nothing has made it yet.
  std::error_code ignored;
  create_directory(options.output / "build", ignored);
  return result;
}

}  // namespace skerry
