#pragma once

// Each of these adds the functions and classes of the file of its name to the module.

#include <memory>

#include "core/base/runnable.h"
#include "interpreter.h"

namespace skerry::python {

void bind_artifacts(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_learner(nb::module_& module);
void bind_offload(nb::module_& module);
void bind_options(nb::module_& module);
void bind_outputs(nb::module_& module);
void bind_report(nb::module_& module);

/// A `Split`, or None unless `model` is split between an accelerator and the CPU.
nb::object split_to_python(const std::shared_ptr<const Runnable>& model);

}  // namespace skerry::python
