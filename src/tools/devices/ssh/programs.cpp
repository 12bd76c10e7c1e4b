#include "tools/devices/ssh/programs.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/board/board_report.h"
#include "core/platform/files/paths.h"
#include "core/platform/process/process.h"

namespace skerry::ssh {

namespace fs = std::filesystem;

fs::path program_for(const std::string& architecture, std::string_view version) {
  require(architecture == "aarch64" || architecture == "x86_64",
          "it is {}, and Skerry runs on aarch64 and x86_64; on a Raspberry Pi, install the 64-bit "
          "system",
          printable(architecture));
  const std::string name = "skerry-" + architecture;
  if (const std::string chosen = environment("SKERRY_BOARD_PROGRAMS"); !chosen.empty()) {
    require(is_there(fs::path(chosen) / name), "SKERRY_BOARD_PROGRAMS is '{}', which has no {}",
            chosen, name);
    return fs::path(chosen) / name;
  }
  fs::path own = own_program();
  if (is_statically_linked() && architecture == own_architecture()) return own;
  // From site-packages/skerry/bin, or from build/release/bin.
  const fs::path top = own.parent_path().parent_path().parent_path();
  for (const fs::path& place : {top / "skerry_boards" / name, own.parent_path() / name,
                                top / "release/bin" / name, top / architecture / "bin/skerry"}) {
    if (is_there(place)) return place;
  }
  fail("there is no program for {} boards here; {}", architecture, how_to_install(version));
}

std::string how_to_install(std::string_view version) {
  return format(
      "run `./dev package` in Skerry's checkout, and then `pip install "
      "dist/skerry_boards-{}-py3-none-any.whl`",
      version);
}

}  // namespace skerry::ssh
