#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// What TI's tools read, and the files for them: tidl_options.json, README.txt, which says how to
/// use it, and a float copy of a model that has more than 8 bits.
const offload::VendorTools& vendor_tools();

}  // namespace skerry::tda4vm
