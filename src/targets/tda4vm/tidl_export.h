#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// Describes TI's tools, and writes the files for them: tidl_options.json, a README.txt on how to
/// use it, and a float copy of a model that has more than 8 bits.
const offload::VendorTools& vendor_tools();

}  // namespace skerry::tda4vm
