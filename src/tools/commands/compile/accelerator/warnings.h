#pragma once

#include "targets/offload/compiler/compiler.h"

namespace skerry {

/// Call this before any work. It throws for a width that the accelerator lacks, and warns if widths
/// were asked for a model that is not going to be quantized.
void check_bits(const quantization::QuantizerConfig& settings, const offload::SplitOptions& split,
                Progress& progress);

/// Warns of options that changed nothing, and of an accelerator that got nothing to do.
void warn_of_result(const offload::Analysis& analysis,
                    const std::optional<quantization::Findings>& findings,
                    const quantization::QuantizerConfig& settings,
                    const offload::SplitOptions& split, Progress& progress);

}  // namespace skerry
