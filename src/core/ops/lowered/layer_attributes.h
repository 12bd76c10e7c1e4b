#pragma once

// The attributes of the internal operators that are not typed structs.

#include "core/ops/lowered/conv.h"

namespace skerry::ops {

Filter read_filter(const Attributes& attributes);
void write_filter(Attributes& attributes, const Filter& filter);

/// An operator made of several keeps the attributes of each part under a prefix.
void nest(Attributes& whole, std::string_view prefix, const Attributes& part);
Attributes nested(const Attributes& whole, std::string_view prefix);

}  // namespace skerry::ops
