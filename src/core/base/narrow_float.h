#pragma once

#include <cstdint>

#include "core/base/convert.h"

namespace skerry {

/// Floats of 16 bits or fewer, to and from their bit patterns.
double decode_float(DType dtype, std::uint32_t bits);
std::uint32_t encode_float(DType dtype, double value, Overflow overflow);

}  // namespace skerry
