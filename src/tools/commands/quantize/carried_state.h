#pragma once

// Samples for a model whose caller feeds some outputs back, as in streaming audio.

#include "tools/commands/quantize/options.h"

namespace skerry {

/// The model's description, in which no state needs a sample. Throws if `state` names no input or
/// no output.
ModelInfo with_optional_state(ModelInfo model, const StateLinks& state);

/// Runs the model on `frames` in order, and gives each with the state that it met. That starts as
/// the first frame's own, or as zeros.
std::unique_ptr<Dataset> with_carried_state(const Model& model, const Dataset& frames,
                                            const QuantizeOptions& options, Progress& progress);

}  // namespace skerry
