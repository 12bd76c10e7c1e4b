#pragma once

#include "interpreter.h"

namespace skerry::python {

void bind_learner(nb::module_& module);

}  // namespace skerry::python
