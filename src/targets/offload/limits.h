#pragma once

#include "targets/offload/accelerator.h"
#include "targets/offload/units.h"

namespace skerry::offload {

/// Returns why the accelerator cannot run the unit, or an empty string if it can. Unless
/// `is_quantized`, float tensors are accepted, since the model is still to be quantized.
std::string unsupported_reason(const Accelerator& accelerator, const Unit& unit, bool is_quantized);

}  // namespace skerry::offload
