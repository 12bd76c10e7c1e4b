#pragma once

#include "data/fit.h"
#include "formats/array.h"

namespace skerry {

/// A file of bare little-endian numbers, as samples with the type and shape of `input`.
Array open_raw(const Blob& file, const ValueInfo& input, Unit unit);

}  // namespace skerry
