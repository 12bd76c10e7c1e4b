// A layer's window, one axis at a time.

#pragma once

#include "backends/cpu/plain/window.h"
#include "targets/offload/layer.h"

namespace skerry::offload {

/// Along the height (0) or the width (1).
cpu::WindowAxis slide_of(const Window& window, int axis);

/// For an average pool: the taps along that axis that each of its windows divides by.
Ints divisors_along(const Layer& average, int axis);

}  // namespace skerry::offload
