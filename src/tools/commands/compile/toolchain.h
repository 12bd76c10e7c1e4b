#pragma once

// The commands reach every target through `Toolchain`, and so know no kind of target. There is one
// toolchain for all microcontrollers and one for all accelerators.

#include "targets/compiled_folder.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/compile/options.h"
#include "tools/commands/compile/result.h"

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

class Toolchain {
 public:
  virtual ~Toolchain() = default;

  /// Quantizes the model if need be, and compiles it. Fills in `result`, and returns all files of
  /// the folder but the reports.
  virtual FolderFiles compile(Model model, const CompileOptions& options, CompileResult& result,
                              Progress& progress) const = 0;

  /// Compiles the model for inputs of those shapes, with no samples, and keeps only the figures.
  virtual TargetFit fit(Model model, const std::vector<InputShape>& shapes,
                        const CompileOptions& options, Progress& progress) const = 0;

  /// Times the parts of `model` over that many runs. Returns nothing if the target has no estimates
  /// to show beside them.
  virtual std::optional<EmulationProfile> profile(const CompiledModel& model, const Tensors& inputs,
                                                  Index runs, bool lists_layers,
                                                  Progress& progress) const = 0;
};

const Toolchain& toolchain_of(const Target& target);

// Each of these is defined in the folder of its name.
const Toolchain& microcontroller_toolchain();
const Toolchain& accelerator_toolchain();

}  // namespace skerry
