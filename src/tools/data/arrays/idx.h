#pragma once

#include "tools/data/arrays/array.h"

namespace skerry {

/// IDX is the format of MNIST and its kin.
bool is_idx(ByteSpan bytes);

/// Reads the header, from the first bytes of an IDX file or from all of them.
ArrayHeader parse_idx_header(ByteSpan bytes);

}  // namespace skerry
