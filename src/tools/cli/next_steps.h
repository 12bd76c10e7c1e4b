#pragma once

#include "tools/commands/invocation.h"

namespace skerry::cli {

/// Shell commands that use what this one wrote, each with a comment. There may be none.
Strings next_steps(const Invocation& invocation);

}  // namespace skerry::cli
