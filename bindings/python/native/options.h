#pragma once

// The schemas of the commands, for Python's keywords and for the lab.

#include "arrays.h"
#include "tools/options/schema.h"

namespace skerry::python {

/// Stores what `option_values` of skerry/_keywords.py made, and checks it. Arrays are borrowed.
void read_options(const nb::dict& given, Schema schema, Lenders& lenders);

}  // namespace skerry::python
