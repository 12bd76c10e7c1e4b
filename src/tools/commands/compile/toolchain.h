#pragma once

// The commands reach every target through `Toolchain`, and so know no kind of target. There is one
// toolchain for all microcontrollers and one for all accelerators.

#include "targets/common/source_model.h"
#include "targets/compiled_folder.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/compile/command.h"
#include "tools/commands/quantize/command.h"

namespace skerry {

/// Contents, by their paths within a folder.
using FolderFiles = std::map<std::string, std::string>;

/// How a model would fare on a target.
struct TargetFit {
  std::optional<TargetReport> report;  ///< Absent if the model does not run there
  std::string problem;                 ///< Why it does not run, or why it is over the budget
  std::vector<UnsupportedNode> unsupported;
  bool from_random_samples = false;  ///< It was quantized on those, so the figures are estimates
};

/// Where the emulation of a compiled model spends its time on this machine.
struct EmulationProfile {
  TargetReport report;
  double copy_seconds = 0;  ///< The median time to convert between float and integers
};

struct Toolchain {
  /// Quantizes the model if need be, and compiles it. Fills in `result`, and returns all files of
  /// the folder but the reports.
  FolderFiles (*compile)(Model model, const CompileOptions& options, CompileResult& result,
                         Progress& progress);

  /// Compiles the model for inputs of those shapes, with no samples, and keeps only the figures.
  TargetFit (*fit)(Model model, const std::vector<InputShape>& shapes,
                   const CompileOptions& options, Progress& progress);

  /// Times the parts of `model` over that many runs. Returns nothing if the target has no estimates
  /// to show beside them.
  std::optional<EmulationProfile> (*profile)(const CompiledModel& model, const Tensors& inputs,
                                             Index runs, bool lists_layers, Progress& progress);
};

const Toolchain& toolchain_of(const Target& target);

// Each of these is defined in the folder of its name.
extern const Toolchain microcontroller_toolchain;
extern const Toolchain accelerator_toolchain;

// Steps that every toolchain takes on a model and its inputs.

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
