#pragma once

#include <filesystem>

#include "core/base/function_ref.h"
#include "core/graph/attributes.h"
#include "core/platform/process/process.h"

namespace skerry::ssh {

/// On a board, the client's absolute paths lie below this prefix. The agent removes it from all
/// text that it sends back.
inline constexpr std::string_view mirror_root = pinned_folder;

/// Serves one command on standard input and output, and keeps its files in `folder`. `execute` runs
/// in a process of its own, in the mirror of the client's working folder, and gives its status.
/// That process never outlives the agent or the connection.
int serve(const std::filesystem::path& folder, std::string_view version,
          FunctionRef<int(const Strings& arguments)> execute);

}  // namespace skerry::ssh
