#include "core/base/error.h"
#include "core/platform/files/paths.h"
#include "core/platform/process/process.h"
#include "core/platform/process/subprocess.h"
#include "tools/cli/program.h"

namespace skerry::cli {

void hand_over_to_lab(const Strings& arguments) {
  namespace fs = std::filesystem;
  const char* missing = "`skerry lab` needs Skerry's Python package; install its wheel with pip";

  // In a checkout, the package is in this build or the release one, for the Python of `./dev`.
  fs::path build = own_program().parent_path().parent_path();
  if (!is_there(build / "python/skerry")) build.replace_filename("release");
  const fs::path own_python = build.parent_path().parent_path() / ".venv/bin/python";
  const bool is_checkout = is_there(build / "python/skerry");
  if (is_checkout) {
    const std::string others = environment("PYTHONPATH");
    set_environment("PYTHONPATH",
                    (build / "python").native() + (others.empty() ? "" : ":") + others);
  }
  const std::string chosen = environment("SKERRY_PYTHON");
  Strings command = {!chosen.empty()                       ? chosen
                     : is_checkout && is_there(own_python) ? own_python.native()
                                                           : "python3",
                     "-P", "-c",
                     format("import importlib.util, runpy, sys\n"
                            "if not importlib.util.find_spec('skerry'): sys.exit(\"error: {}\")\n"
                            "runpy.run_module('skerry.lab', run_name='__main__')",
                            missing)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  replace_process(command);
  fail("{}, and Python 3.11 or newer: '{}' cannot be started", missing, command[0]);
}

}  // namespace skerry::cli
