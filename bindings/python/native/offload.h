#pragma once

#include <memory>

#include "core/base/runnable.h"
#include "interpreter.h"

namespace skerry::python {

/// A `Split`, or None unless `model` is split between an accelerator and the CPU.
nb::object split_to_python(const std::shared_ptr<const Runnable>& model);

void bind_offload(nb::module_& module);

}  // namespace skerry::python
