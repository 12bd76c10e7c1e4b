#pragma once

#include "interpreter.h"

namespace skerry::python {

/// The functions that write models.
void bind_quantize(nb::module_& module);

}  // namespace skerry::python
