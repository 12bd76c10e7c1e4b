#include "tools/commands/inspect/command.h"

#include "core/onnx/onnx.h"
#include "tools/commands/inspect/describe.h"
#include "tools/commands/inspect/fit_result.h"

namespace skerry {

Report inspect(const InspectOptions& options, Progress& progress) {
  InspectResult described = describe_model(options);
  if (options.trial.target == nullptr) return described;

  CompileOptions trial = options.trial;
  trial.settings.threads = options.threads;
  Model model = load_onnx(options.model);
  const std::vector<InputShape> shapes = assume_shapes(model.info.inputs, options.shapes);
  TargetFit fit = toolchain_of(*trial.target).fit(std::move(model), shapes, trial, progress);
  if (fit.report && fit.from_random_samples) {
    fit.report->caveats.emplace_back(
        "An estimate: the model was quantized to 8 bits on made-up samples. Real ones may widen "
        "layers.");
  }
  return FitResult{std::move(described), trial.target, std::move(fit)};
}

}  // namespace skerry
