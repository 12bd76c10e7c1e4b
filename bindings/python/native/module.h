#pragma once

// What the module's files share.

#include <memory>

#include "arrays.h"
#include "core/backend/choice.h"
#include "core/runtime/engine.h"
#include "tools/commands/quantize/spooled_feeds.h"
#include "tools/options/schema.h"
#include "train/autodiff/learner.h"

namespace skerry::python {

using namespace nb::literals;

// Each of these adds the functions and classes of the file of its name to the module.
void bind_artifacts(nb::module_& module);
void bind_backends(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_learner(nb::module_& module);
void bind_offload(nb::module_& module);
void bind_options(nb::module_& module);
void bind_outputs(nb::module_& module);
void bind_report(nb::module_& module);

/// A `Split`, or None unless `model` is split between an accelerator and the CPU.
nb::object split_to_python(const std::shared_ptr<const Runnable>& model);

/// Stores what `option_values` of skerry/_keywords.py made, and checks it. Arrays are borrowed.
void read_options(const nb::dict& given, Schema schema, Lenders& lenders);

/// By the parameters' names.
nb::dict gradients_to_python(std::span<const training::Parameter> parameters);

// A feed is a dict from each input's name to its array.

/// The arrays of a feed, in the order of the model's inputs.
Tensors inputs_of(const ModelInfo& info, const nb::dict& feeds, Lenders& lenders,
                  bool takes_caches = false);

/// Calls `run` without the GIL. Gives the outputs that `names` lists, or all if it is empty.
nb::list run_on_feeds(const ModelInfo& info, const nb::list& names, const nb::dict& feeds,
                      FunctionRef<Tensors(const Tensors&)> run, bool takes_caches = false);

/// Reads an iterator of feeds, or of arrays for a model's only input. The stream takes the GIL
/// itself, and the iterator must outlive it.
FeedStream feeds_from_python(nb::handle iterator);

nb::dict profile_to_python(const Profile& profile);

}  // namespace skerry::python
