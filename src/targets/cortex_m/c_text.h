#pragma once

// Values and names as C.

#include "targets/cortex_m/plan.h"

namespace skerry::cortex_m {

std::string literal(const Word& word);

/// Of the types that a device holds, and of those that a caller gives.
std::string_view c_type(DType dtype);

/// Any text, with what could end or continue a comment replaced.
std::string comment_text(std::string_view text);

/// Letters, digits and underscores that start with a letter. Empty if `text` has none of them.
std::string identifier_from(std::string_view text);

std::string uppercase(std::string text);

/// `items` with commas, in lines that start with `indent` and fit 100 columns.
std::string wrapped(const Strings& items, std::string_view indent);

}  // namespace skerry::cortex_m
