#pragma once

#include "core/graph/attributes.h"

namespace skerry::cli {

/// Replaces this process with Python, running `skerry.lab` on `arguments`. Throws if it cannot.
[[noreturn]] void hand_over_to_lab(const Strings& arguments);

}  // namespace skerry::cli
