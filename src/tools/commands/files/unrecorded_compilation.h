#pragma once

#include "tools/commands/files/output_folder.h"

namespace skerry {

/// The compiler's files in a folder that has no record of them: one that Skerry 0.1 wrote, or a
/// copy without its hidden files. Empty unless the folder has a plan.
EarlierFiles unrecorded_compilation(const std::filesystem::path& folder);

}  // namespace skerry
