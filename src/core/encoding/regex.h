#pragma once

#include <functional>
#include <span>
#include <string_view>

namespace skerry {

/// Sets a flag for each string: whether all of it matches. Throws if a match would take too long.
using RegexMatcher = std::function<void(std::span<const std::string_view>, std::span<bool>)>;

/// Throws if the pattern is not valid. tools/extensions defines it for the full library, and
/// core/runtime/standalone has it throw in skerry::core, which links no library for patterns.
RegexMatcher compile_regex(std::string_view pattern);

}  // namespace skerry
