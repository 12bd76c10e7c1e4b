#pragma once

// Samples for a model whose caller feeds some outputs back, as in streaming audio.

#include "tools/commands/quantize/options.h"

namespace skerry {

/// Marks the state inputs as optional, so that they need no samples. Throws if `state` names an
/// input or an output that the model lacks.
ModelInfo with_optional_state(ModelInfo model, const StateLinks& state);

/// Runs the model on `frames` in order, and returns each frame together with the state that it was
/// run with. The state starts as the one given with the first frame, or as zeros.
std::unique_ptr<Dataset> with_carried_state(const Model& model, const Dataset& frames,
                                            const QuantizeOptions& options, Progress& progress);

}  // namespace skerry
