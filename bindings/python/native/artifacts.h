#pragma once

#include "interpreter.h"

namespace skerry::python {

void bind_artifacts(nb::module_& module);

}  // namespace skerry::python
