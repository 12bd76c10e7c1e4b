#pragma once

#include "targets/offload/accelerator.h"
#include "targets/offload/units.h"

namespace skerry::offload {

/// Why the accelerator cannot run the unit; empty if it can. In a model that is still to be
/// quantized, float tensors are no reason.
std::string unsupported_reason(const Accelerator& accelerator, const Unit& unit, bool is_quantized);

}  // namespace skerry::offload
