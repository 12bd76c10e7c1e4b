#pragma once

#include "arrays.h"

namespace skerry::python {

void bind_outputs(nb::module_& module);

}  // namespace skerry::python
