#pragma once

// Splits a model between an accelerator and the CPU. Call `prepare`, then quantize a float model
// with `settings_for`, and then call `compile`.

#include "targets/offload/compiler/denials.h"
#include "targets/offload/compiler/partition.h"
#include "targets/offload/compiler/split_plan.h"

namespace skerry::offload {

struct SplitOptions {
  const Target& target;
  Denials denials;
  std::optional<int> max_subgraphs;
  bool is_quantized = false;  ///< The model was given already quantized
  bool keeps_float = false;
};

struct PreparedSplit {
  std::string source;  ///< The `fingerprint` of the given model
  FallbackReasons forced_to_cpu;
  std::vector<Rewrite> rewrites;
  bool offloads = false;  ///< Whether anything of a float model is left for the accelerator
  Graph graph;            ///< The graph before quantizing; only set for vendor tools
};

/// Fixes the model's input shapes from its `info`, rewrites unsupported nodes where it can, and
/// decides what stays on the CPU.
PreparedSplit prepare(Model& model, const SplitOptions& options, Progress& progress);

/// Restricts the user's settings to the accelerator's rules, and keeps in float the nodes that are
/// forced to the CPU.
quantization::QuantizerConfig settings_for(const SplitOptions& options,
                                           const PreparedSplit& prepared,
                                           quantization::QuantizerConfig settings);

/// Forces to the CPU each layer that the quantizer left in float, with the quantizer's reason. For
/// a layer that was forced there already, the finding gets that earlier reason instead.
void keep_float_layers_on_cpu(quantization::Findings& findings, PreparedSplit& prepared);

struct CompiledSplit {
  SplitPlan plan;
  std::string model;                         ///< The bytes of model.qdq.onnx
  std::map<std::string, std::string> files;  ///< The files for build/, by name
  std::string vendor_remark;                 ///< `VendorFiles::remark`
};

CompiledSplit compile(const Model& model, PreparedSplit prepared, const SplitOptions& options);

/// Sets the plan's stages and analysis. `binaries` has one for each offloaded part, or none if
/// quantization is off.
void describe(const Model& model, const Partition& split, std::span<const CompiledSubnet> binaries,
              SplitPlan& plan);

}  // namespace skerry::offload
