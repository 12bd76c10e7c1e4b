#pragma once

#include <string>

#include "base/shape.h"

namespace skerry {

/// Such as "25,557,032".
std::string grouped_text(Index count);

/// Such as "4.09 G", in powers of 1000.
std::string scaled_text(double count);

/// Three digits in the unit that suits, such as "41.3 ms".
std::string time_text(double seconds);

/// Such as "12.5%".
std::string percent_text(double fraction, int decimals = 1);

}  // namespace skerry
