#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// The operators of TI's table, with their limits on shapes and attributes.
const offload::OperatorLimits& operators();

/// The factor by which a Resize that is within the limits enlarges height and width.
Index resize_factor(const offload::Layer& layer);

}  // namespace skerry::tda4vm
