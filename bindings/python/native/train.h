#pragma once

#include "interpreter.h"

namespace skerry::python {

void bind_train(nb::module_& module);

}  // namespace skerry::python
