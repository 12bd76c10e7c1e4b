#pragma once

#include <string>

namespace skerry::ops {

/// For a name that a user typed. Throws unless there is such an operator, and suggests the nearest.
void require_operator(const std::string& op);

}  // namespace skerry::ops
