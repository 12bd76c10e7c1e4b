#pragma once

#include "tools/commands/invocation.h"

namespace skerry::cli {

/// Lines for a shell that go on from what the command wrote, each with a comment. May be none.
Strings next_steps(const Invocation& invocation);

}  // namespace skerry::cli
