#pragma once

// Steps that every toolchain takes on a model and its inputs.

#include "targets/common/source_model.h"
#include "tools/commands/compile/options.h"
#include "tools/commands/quantize/command.h"

namespace skerry {

/// Whether the options give samples. Throws if they do not and the model has to be quantized.
/// `float_does` ends the advice, with what `--float` would do for this target.
bool check_samples(const Model& model, const CompileOptions& options, std::string_view float_does);

/// Gives every input a fixed shape. Sizes come from `sample` or `shapes`, and an open batch becomes
/// 1. Sequences and optional inputs are left alone.
void fix_inputs(ModelInfo& info, const std::map<std::string, Shape>& shapes, const Tensors& sample);

/// Stores the options' preprocessing in the model's metadata. Quantizing does that too, so this is
/// for a model that is not quantized here.
void keep_preprocessing(const QuantizeOptions& options, ModelInfo& info);

/// Quantizes on one random sample, which is enough to learn the structure of the quantized model.
quantization::Quantized quantize_roughly(Model model, const Tensors& sample,
                                         quantization::QuantizerConfig settings);

}  // namespace skerry
