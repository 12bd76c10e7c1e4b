#pragma once

#include "interpreter.h"

namespace skerry::python {

/// The commands that Python has as functions, and the parts of them that its other code uses.
void bind_commands(nb::module_& module);

}  // namespace skerry::python
