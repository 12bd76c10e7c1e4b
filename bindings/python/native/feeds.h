#pragma once

// A feed is a dict from each input's name to its array.

#include "arrays.h"
#include "core/runtime/engine.h"
#include "tools/commands/quantize/spooled_feeds.h"

namespace skerry::python {

/// The arrays of a feed, in the order of the model's inputs.
Tensors inputs_of(const ModelInfo& info, const nb::dict& feeds, Lenders& lenders);

/// Calls `run` without the GIL. Gives the outputs that `names` lists, or all if it is empty.
nb::list run_on_feeds(const ModelInfo& info, const nb::list& names, const nb::dict& feeds,
                      FunctionRef<Tensors(const Tensors&)> run);

/// Reads an iterator of feeds, or of arrays for a model's only input. The stream takes the GIL
/// itself, and the iterator must outlive it.
FeedStream feeds_from_python(nb::handle iterator);

nb::dict profile_to_python(const Profile& profile);

}  // namespace skerry::python
