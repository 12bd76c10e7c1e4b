#pragma once

#include "tools/data/arrays/array.h"
#include "tools/data/arrays/samples.h"

namespace skerry {

/// A file of bare little-endian numbers, as samples with the type and shape of `input`.
Array open_raw(const Blob& file, const ValueInfo& input, Unit unit);

}  // namespace skerry
