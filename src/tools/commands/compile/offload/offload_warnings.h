#pragma once

#include "targets/offload/compiler/compiler.h"
#include "tools/commands/compile/offload/offload_result.h"

namespace skerry {

/// Of widths that were asked for a model that is not going to be quantized.
void warn_of_bits(const quantization::Settings& settings, const offload::Options& split,
                  Progress& progress);

/// Of ruined outputs, of options that changed nothing, and of an idle accelerator.
void warn_of_result(const OffloadResult& result, const quantization::Settings& settings,
                    const offload::Options& split, Progress& progress);

}  // namespace skerry
