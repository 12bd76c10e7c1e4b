#pragma once

#include <string>

#include "core/base/mapped.h"
#include "core/base/shape.h"

namespace skerry {

/// Such as "25,557,032".
std::string grouped_text(Index count);

/// Such as "1 run" or "1,200 runs".
std::string counted(Index count, std::string_view noun);

inline double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

/// Such as "4.09 G", in powers of 1000.
std::string scaled_text(double count);

/// Three digits in the unit that suits, such as "41.3 ms".
std::string time_text(double seconds);

/// Such as "1.5 MB".
std::string bytes_text(Index bytes);

/// Such as "1x3x224x224".
std::string sizes_text(const Shape& shape);

/// Such as "12.5%".
std::string percent_text(double fraction, int decimals = 1);

}  // namespace skerry
