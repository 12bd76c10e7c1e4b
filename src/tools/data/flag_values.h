#pragma once

// The values of flags, as the user typed them. What makes no sense is an error that names the flag.

#include <optional>
#include <string_view>

#include "core/graph/attributes.h"

namespace skerry {

Index parse_count(std::string_view flag, std::string_view text, Index least = 1,
                  std::optional<Index> most = {});

/// Of `--threads`.
int parse_threads(std::string_view text);

/// Of `--class-axis`. A negative one counts from the end.
int parse_class_axis(std::string_view text);

/// Reads a size such as "65536", "64K" or "1.5MiB". K and M are powers of 1024, as in data sheets.
Index parse_bytes(std::string_view flag, std::string_view text);

/// Adds those of `text`, which has commas between them.
void append_names(Strings& list, std::string_view flag, std::string_view text);

}  // namespace skerry
