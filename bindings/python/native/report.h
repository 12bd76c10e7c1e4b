#pragma once

#include "interpreter.h"

namespace skerry::python {

void bind_report(nb::module_& module);

}  // namespace skerry::python
