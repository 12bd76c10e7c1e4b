#pragma once

// From a model to a split one, in two steps. Between them a float model is quantized.

#include "targets/offload/compiler/denials.h"
#include "targets/offload/compiler/split_plan.h"

namespace skerry::offload {

struct Options {
  const Target& target;
  Denials denials;
  std::optional<int> max_subgraphs;
  bool is_quantized = false;  ///< The model comes so
  bool keeps_float = false;
};

struct Prepared {
  std::string source;  ///< Its `fingerprint`
  FallbackReasons forced_to_cpu;
  std::vector<Rewrite> rewrites;
  bool offloads = false;  ///< Whether anything of a float model is left for the accelerator
  Graph graph;            ///< As it is before quantizing, if the accelerator has an importer
};

/// Gives the model the input shapes of its `info`, rewrites it, and decides what stays on the CPU.
Prepared prepare(Model& model, const Options& options, Progress& progress);

/// The user's settings, within the accelerator's rules, and with what is barred kept in float.
quantization::QuantizerConfig settings_for(const Options& options, const Prepared& prepared,
                                           quantization::QuantizerConfig settings);

/// Bars what the quantizer kept in float, for the reasons that it gave. Where it was told to, the
/// findings get the reason for that.
void keep_float_layers_on_cpu(quantization::Findings& findings, Prepared& prepared);

struct CompiledSplit {
  SplitPlan plan;
  std::string model;                         ///< The bytes of model.qdq.onnx
  std::map<std::string, std::string> files;  ///< Of build/
  std::string handover;                      ///< `VendorFiles::remark`
};

CompiledSplit compile(const Model& model, Prepared prepared, const Options& options);

}  // namespace skerry::offload
