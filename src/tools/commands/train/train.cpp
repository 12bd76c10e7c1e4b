#include "tools/commands/files/model_files.h"
#include "tools/commands/train/artifacts/files.h"
#include "tools/commands/train/job.h"

namespace skerry {

TrainResult train(const TrainOptions& options, Progress& progress) {
  const auto make = [&] {
    if (names_artifacts(options.model)) return job_from_artifacts(options, progress);
    if (!options.config.empty()) {
      // A missing or foreign file has its own error.
      const Model model = load_model(options.source());
      fail(
          "--config is for the folder or zip of ONNX Runtime's training artifacts; for {}, give "
          "--data and --truth",
          model.source);
    }
    return job_from_model(options, progress);
  };
  return run_training(options, make, progress);
}

}  // namespace skerry
