#pragma once

#include <string>
#include <string_view>

namespace skerry {

/// Changes a few fields of a Protocol Buffers message, and leaves it well formed. Changing bytes
/// alone would seldom get past the parser. Gives `message` back if it is not well formed.
std::string mutate_message(std::string_view message, unsigned seed);

}  // namespace skerry
