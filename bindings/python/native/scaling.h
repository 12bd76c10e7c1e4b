#pragma once

#include "interpreter.h"

namespace skerry::python {

void bind_scaling(nb::module_& module);

}  // namespace skerry::python
