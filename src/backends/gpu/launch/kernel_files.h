#pragma once

#include <string>
#include <string_view>

namespace skerry::gpu {

/// `source` with each `#include "NAME"` at the start of a line replaced by that file of kernels/,
/// which the library holds. A file is included once, even if its line is inside an `#if`.
std::string resolve_includes(std::string_view source);

}  // namespace skerry::gpu
