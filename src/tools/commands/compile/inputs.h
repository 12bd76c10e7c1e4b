#pragma once

// What compiling for any target asks of a model, and does to its inputs.

#include "targets/common/source_model.h"
#include "tools/commands/compile/options.h"
#include "tools/commands/quantize/command.h"

namespace skerry {

/// Whether the options give samples. Throws if they do not and the model has to be quantized.
/// `float_does` ends the advice, with what `--float` would do for this target.
bool check_samples(const Model& model, const CompileOptions& options, std::string_view float_does);

/// An open batch is 1. Other open sizes come from `--shape`, or else from a sample. Sequences and
/// optional inputs are left alone.
void fix_inputs(ModelInfo& info, const std::map<std::string, Shape>& shapes, const Tensors& sample);

/// For a model that is not quantized on the way, which would do this.
void keep_preprocessing(const QuantizeOptions& options, ModelInfo& info);

/// On one random sample, which is enough to learn what quantizing makes of a model's structure.
quantization::Quantized quantize_roughly(Model model, const Tensors& sample,
                                         quantization::QuantizerConfig settings);

}  // namespace skerry
