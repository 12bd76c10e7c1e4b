#pragma once

// What the system's locale C.UTF-8 knows about characters. The user's locale plays no part.

namespace skerry {

/// The letter in upper or lower case. Throws if the system lacks the locale.
char32_t change_case(char32_t code, bool to_upper);

/// The columns that the character takes on a terminal: 1 if that is unknown.
int terminal_columns(char32_t code);

}  // namespace skerry
