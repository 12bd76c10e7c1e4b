#pragma once

// What compiling for any target asks of a model, and does to its inputs.

#include "tools/commands/quantize/command.h"

namespace skerry {

/// Whether it computes on quantized tensors. Quantized weights alone leave all arithmetic in float.
bool is_quantized(const Graph& graph);

/// An open batch is 1. Other open sizes come from `--shape`, or else from a sample. Sequences and
/// optional inputs are left alone.
void fix_inputs(ModelInfo& info, const std::map<std::string, Shape>& shapes, const Tensors& sample);

/// For a model that is not quantized on the way, which would do this.
void keep_preprocessing(const QuantizeOptions& options, ModelInfo& info);

/// On one random sample, which is enough to learn what quantizing makes of a model's structure.
quantization::Quantized quantize_roughly(Model model, const Tensors& sample,
                                         quantization::Settings settings);

}  // namespace skerry
