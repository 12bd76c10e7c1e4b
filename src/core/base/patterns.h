#pragma once

// Wildcards and spelling suggestions, for names that a user types.

#include <span>
#include <string>
#include <string_view>

namespace skerry {

/// Whether `pattern`, where * stands for any text and ? for one byte, is all of `name`.
bool matches_pattern(std::string_view pattern, std::string_view name);

/// The Levenshtein distance, in bytes.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// The one of `names`, which is not empty, that is fewest edits from `text`, in any letter case.
const std::string& nearest_name(std::string_view text, std::span<const std::string> names);

}  // namespace skerry
