#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

/// Without white space at either end.
std::string_view trimmed(std::string_view text);

/// The trimmed, non-empty parts of `text` between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// A finite number that is all of `text`.
std::optional<double> parse_number(std::string_view text);

/// The same, if it is whole: "3", and also "3.0" or "3e+00".
std::optional<Index> parse_whole(std::string_view text);

/// Sizes such as "1x3x224x224" or "[1, 3, 224, 224]".
std::optional<Shape> parse_sizes(std::string_view text);

}  // namespace skerry
